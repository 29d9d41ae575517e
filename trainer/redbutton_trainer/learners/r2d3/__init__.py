"""R2D3: recurrent replay distributed DQN from demonstrations (Paine et al. 2019).

R2D2, DQfD and behaviour cloning are settings of it.
"""
