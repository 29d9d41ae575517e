"""A training loop in a thread, and a console with no window, joined by real sockets."""

import threading
import time

import gymnasium as gym
import numpy as np

from redbutton import SimulatedOperator
from redbutton.console import wording
from redbutton.console.connection import Connection


class Corridor(gym.Env):
    """Observes its step count, pays -1 a step, and ends by itself after `length` steps."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Discrete(2)
    dt = 0.02
    stride = 1

    def __init__(self, length=10**9):
        self.length = length
        self.actions = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return np.zeros(1), {}

    def step(self, action):
        self.position += self.stride
        self.actions += 1
        return np.array([float(self.position)]), -1.0, self.position >= self.length, False, {}


class Loop(threading.Thread):
    """A user's own loop. `learn` stands for its gradient update."""

    def __init__(self, env, learn=lambda: None):
        super().__init__(daemon=True)
        self.env, self.learn, self.endings = env, learn, []

    def run(self):
        try:
            while True:
                self.env.reset()
                while not any((result := self.env.step(0))[2:4]):
                    self.learn()
                self.endings.append(result)
        except KeyboardInterrupt:
            pass

    def end(self):
        self.env.session.end()
        self.join()
        self.env.close()


class BareConsole:
    """The console's own rules and link, with frames counted as drawn once they arrive."""

    def __init__(self, target=None, operator="tester"):
        self.connection = Connection(target, operator)
        self.id, self.state = self.connection.id, self.connection.state
        self.draws, self.company = True, [self]
        self.until(lambda: self.state.frame and self.state.welcome and self.state.download.scene)

    @property
    def link(self):
        return self.connection.link

    @property
    def headline(self):
        return wording.headline(self.state, self.state.status.echo)[0]

    def close(self):
        self.connection.close()

    def turn(self):
        self.connection.send()
        if self.draws:
            self.connection.ask_for_frame()
        self.connection.receive(0.002)
        if self.draws and self.state.next_frame:
            self.draw(self.state.next_frame, time.monotonic())
            self.state.next_frame = None

    def draw(self, frame, now):
        self.state.drew(frame, now)

    def until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            for console in self.company:
                console.turn()

    def idle(self, seconds):
        deadline = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > deadline)

    def watch_until(self, episode, step):
        def there():
            self.state.resume(time.monotonic())
            return (self.state.frame.episode, self.state.frame.step) >= (episode, step)

        self.until(there)

    def tap(self):
        self.state.press("key/space", "keyboard", time.monotonic())
        self.state.button.up("key/space", time.monotonic())

    def press(self):
        """Tap, wait for the acknowledgement, and return the delivery."""
        self.tap()
        self.until(lambda: not self.state.button.unsaved)
        return self.state.button.latest


def together(*consoles):
    """Keep all of them turning while any one waits."""
    for console in consoles:
        console.company = consoles
    return consoles


def punctual(limit, delay=0.1):
    return SimulatedOperator(
        lambda state: state[0] >= limit, seed=0, delay=delay, spread=0, miss_rate=0, slip_rate=0
    )


def play(env, episodes):
    for _ in range(episodes):
        env.reset()
        while not any((result := env.step(0))[2:4]):
            pass
    return result
