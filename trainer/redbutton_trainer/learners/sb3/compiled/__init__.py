"""DDPG, TD3 and SAC on a CPU, at several times stable-baselines3's speed.

With small networks, torch spends its time dispatching and not on arithmetic. This code does the
same updates without it, in place, on the memory of a stable-baselines3 model's own weights and
optimisers. The model therefore stays one that stock stable-baselines3 saves, loads and trains.
"""
