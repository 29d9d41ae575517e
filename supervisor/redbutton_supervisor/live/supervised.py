"""The live button on an environment."""

import atexit
import contextlib
import dataclasses
import functools
import math
import shlex
import sys
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.log import events
from redbutton_supervisor.link import keys
from redbutton_supervisor.link.sockets import TrainerSockets
from redbutton_supervisor.live.machine.history import History
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.opening import describe_session, earlier_sessions, open_session
from redbutton_supervisor.live.screen import Screen
from redbutton_supervisor.live.server import Bulletin, LinkServer
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.live.shadow import Shadow
from redbutton_supervisor.live.simulated_console import SimulatedConsole
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.sensor import OwnSignals, Sensor
from redbutton_supervisor.signals.spaces import env_id_of
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.stops.reward import stop_reward_for
from redbutton_supervisor.stops.transition import EpisodeSummary, Stop, Transition
from redbutton_supervisor.stops.watchdog import cuts_off_goal
from redbutton_supervisor.stops.wrapper import StepResult, StopWrapper, check_trigger
from redbutton_supervisor.triggers.trigger import Trigger

_LOGGED_CHANGE = 0.2
"""The share by which a measured stop reward must move to be logged again."""


class SupervisedEnv(StopWrapper):
    """Logs an environment, and lets a console, a simulated operator or a trigger stop it.

    Args:
        simulated: The simulated operator, if it is not to be the task's own.
        history: Of the session that is being resumed, which has the last word on its triggers.
    """

    def __init__(
        self,
        env: gym.Env,
        gamma: float,
        options: SessionOptions,
        profile: TaskProfile,
        *,
        trigger: Trigger | None = None,
        simulated: SimulatedOperator | None = None,
        signals: OwnSignals | None = None,
        bulletin: Bulletin | None = None,
        history: History | None = None,
    ) -> None:
        paid = [e for _, e in history.events if isinstance(e, events.StopReward)] if history else []
        at_most = min(0.0, paid[-1].value) if paid else 0.0
        reward = stop_reward_for(env, gamma, profile, fixed=options.stop_reward, at_most=at_most)
        super().__init__(env, reward, sensor=Sensor(env, signals, profile))
        options = dataclasses.replace(options, speed=options.speed or profile.speed)
        _check_operator(options)
        if options.operator == "simulated":
            simulated = simulated or _own_operator(env, profile, options.seed)
        if trigger is not None:
            check_trigger(trigger, env)
        if simulated and simulated.reasons:
            options = dataclasses.replace(
                options, reasons=(*dict.fromkeys(options.reasons + simulated.reasons),)
            )
        extras: dict[str, Any] = {
            "gamma": gamma,
            "simulated_operator": simulated and simulated.settings,
        }
        if history is None:
            extras["build_on"] = earlier_sessions(options.db, options.build_on, env_id_of(env))
        capture = self.sensor.capture
        info = describe_session(env, profile, capture, options, **options.logged() | extras)
        self.simulated = simulated
        self.bulletin = bulletin or Bulletin()
        self._sockets = self._link = screen = None
        if options.operator == "console":
            self._sockets = TrainerSockets(info.uuid, info.env_id, options.listen)
        scene = scenes.encode(capture.scene)
        try:
            recorder = open_session(options.db, info, scene, resuming=history is not None)
        except RedbuttonError:
            if self._sockets:
                self._sockets.close()
            raise
        machine = self.machine = Supervision(info, options, functools.partial(cuts_off_goal, env))
        if history is None:
            machine.start(trigger)
        else:
            machine.resume(history)
            recorder.event_at = history.last_event_at
        self.monitor.follow(machine.autopilot.in_force)  # A learner's other copies follow it too.
        if self._sockets:
            screen = Screen(machine, Shadow(machine, recorder, self.sensor), self._sockets.wake)
        viewer = SimulatedConsole(machine, simulated, env) if simulated else screen
        self.session = Session(machine, recorder, [capture], viewer)
        with contextlib.suppress(RedbuttonError):  # It is tried again with every later row.
            self.session.flush()
        if self._sockets and screen:
            told = (self.bulletin, profile.advice, scene)
            self._link = LinkServer(self._sockets, self.session, screen, *told)
        self._observation: Any = None
        self._logged_reward = math.nan
        atexit.register(self.finish)

    @property
    def address(self) -> str | None:
        """What to pass to `redbutton console`."""
        return self._sockets.local.address if self._sockets else None

    @property
    def invitation(self) -> str | None:
        """With `listen`: what to pass to `redbutton console` on any machine. It holds the key."""
        return self._sockets.remote.text if self._sockets and self._sockets.remote else None

    @property
    def known_triggers(self) -> tuple[Trigger, ...] | None:
        return None if self.machine.unstoppable else self.machine.autopilot.known

    @property
    def frame_seconds(self) -> float:
        return self.machine.pace.period

    def how_to_join(self) -> str:
        """The command for an operator. The key is in it only if it is going to a terminal."""
        remote = self._sockets.remote if self._sockets else None
        if remote is None:
            return f"redbutton console {self.address}"
        path = keys.write_invitation(remote)
        return f"redbutton console {remote.text if sys.stderr.isatty() else shlex.quote(str(path))}"

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.session.wait_for_reset(self.env_index)
        if self.monitor.steps:
            self.log_stop_reward(_LOGGED_CHANGE)
        self._observation, info = super().reset(**kwargs)
        self.session.record(self._reset)
        return self._observation, info

    def step(self, action: Any) -> StepResult:
        machine, episode = self.machine, self.machine.episodes.latest[self.env_index]
        if machine.unstoppable and not (episode.ending or self.session.ending):
            result = self._act(action, sensed=False)
            self.session.count(self.transition)
            return result
        if self.session.begin_step(self.env_index):
            if (in_force := machine.autopilot.in_force) is not self.monitor.triggers:
                self.monitor.follow(in_force)
            result = self._act(action)
            self._observation, info = result[0], result[4]
            if (latch := self.session.record(self.transition)) is None:
                return result
        elif latch := episode.stop:  # The learner was busy.
            self.transition, info = Transition(self.env_index, self._state, None, self._state), {}
            self.opening = self._reset
        else:
            raise gym.error.ResetNeeded("call reset() first: no episode is running")
        pressed = f"{latch.reason}: " if latch.reason else ""
        pressed += f"pressed by {latch.operator}"
        reason = str(latch.reason) if latch.source == "trigger" else pressed
        paid = self.stop_reward.after(self.transition.reward, latch.source)
        self.transition.stop = Stop(latch.source, reason, paid)
        return self._stopped(self._observation, info)

    def count_other_envs(self, steps: int, episodes: Sequence[EpisodeSummary]) -> None:
        with self.session.changing() as machine:
            machine.episodes.add_others(steps, episodes)

    def log_stop_reward(self, change: float = 0.0) -> None:
        """If it has moved by more than that share since it was last logged."""
        if not math.isclose(value := self.stop_reward.value, self._logged_reward, rel_tol=change):
            self._logged_reward = value
            self.session.log(events.StopReward(value))

    def start_evaluation(self, episodes: int, step_limit: int) -> None:
        """Later episodes are the evaluation."""
        self.stop_reward.measuring = False
        with self.session.changing() as machine:
            self.session.wait_for_reset(self.env_index)  # And for a hand-over that is under way.
            machine.start_evaluation(episodes, step_limit)

    def finish(self, results: Sequence[str] = ()) -> None:
        """End the session: show `results` on the consoles, save the rest, and close the log."""
        if self.machine.mode == "finished":
            return
        atexit.unregister(self.finish)
        self.bulletin.results = tuple(results)
        self.session.finish()
        if self._link:
            self._link.close()
        self.log_stop_reward()
        self.session.close()

    def close(self) -> None:
        try:
            self.finish()
        finally:
            super().close()


def _own_operator(env: gym.Env, profile: TaskProfile, seed: int | None) -> SimulatedOperator:
    if profile.rule is None and profile.env_rule is None:
        raise RedbuttonError(
            f"the simulated operator has no rule for {env_id_of(env)}; "
            "give it one with redbutton.SimulatedOperator(rule)"
        )
    return SimulatedOperator(profile.rule, env_rule=profile.env_rule, seed=seed)


def _check_operator(options: SessionOptions) -> None:
    if options.operator == "none" and (options.presses or options.minutes):
        raise RedbuttonError("a budget of presses or minutes needs an operator")
    if (options.most_presses or options.most_minutes) and options.operator != "simulated":
        raise RedbuttonError("a budget for looking again needs the operator to be simulated")
    if options.listen and options.operator != "console":
        raise RedbuttonError("listening for consoles needs the operator to be console")
