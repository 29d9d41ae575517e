"""The live button on an environment."""

import atexit
import contextlib
import math
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG
from redbutton_data.log.rows import Ending
from redbutton_supervisor.capture import capture_for
from redbutton_supervisor.describing import describe_session, open_session
from redbutton_supervisor.link import keys, protocol
from redbutton_supervisor.link.sockets import TrainerSockets
from redbutton_supervisor.live.autopilot import Autopilot, OnStall, check_stall_settings
from redbutton_supervisor.live.gate import Gate
from redbutton_supervisor.live.handover import HandOver
from redbutton_supervisor.live.history import History
from redbutton_supervisor.live.server import LinkServer
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.live.shadow import Shadow
from redbutton_supervisor.live.simulated_console import SimulatedConsole
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_wrapper import (
    OtherEpisode,
    StepResult,
    StopWrapper,
    ending_of,
    env_id_of,
    state_space_of,
)
from redbutton_supervisor.triggers.guard import Guard, Schedule, first_reason
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_supervisor.triggers.watchdog import DEFAULT_PATIENCE

Operator = Literal["console", "simulated", "none"]

# While training, a lock that another process holds must not hold up the next press for long.
_PATIENCE_SECONDS = 0.2
_LAST_PATIENCE_SECONDS = 120.0


class SupervisedEnv(StopWrapper):
    """Logs an environment, and lets a console, a simulated operator or a trigger stop it.

    `redbutton.Supervised` documents the arguments that users set.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        db: str | Path = DEFAULT_LOG,
        gamma: float = 0.99,
        *,
        operator: Operator | SimulatedOperator = "console",
        trigger: Trigger | None = None,
        stop_reward: float | None = None,
        presses: int | None = None,
        minutes: float | None = None,
        grow_over: int | None = None,
        lift_at: int | None = None,
        on_stall: OnStall = "stop",
        patience: int = DEFAULT_PATIENCE,
        speed: float | None = None,
        hold: float = 1.0,
        keep_all: bool = False,
        seed: int | None = None,
        profile: TaskProfile | None = None,
        planned_steps: int | None = None,
        settings: dict[str, Any] | None = None,
        session_id: str | None = None,
        listen: str | None = None,
        history: History | None = None,
        copies: int = 1,
    ) -> None:
        profile = profile or TaskProfile()
        if history is not None:
            stop_reward = history.stop_reward if stop_reward is None else stop_reward
            trigger = history.triggers.given.trigger if history.triggers.given else None
            presses, minutes = (None, None) if history.budget_spent else (presses, minutes)
        super().__init__(env, gamma, stop_reward, profile)
        speed = profile.speed if speed is None else speed
        simulated = _simulated_operator(operator, profile, env_id_of(env), seed)
        _check_settings(operator, speed, hold, presses, minutes)
        schedule = Schedule(grow_over, lift_at)
        check_stall_settings(on_stall, patience)
        space, actions = state_space_of(env, profile), describe_space(env.action_space)
        if trigger is not None:
            trigger.check_fits(env_id_of(env), space, actions)
        capture = capture_for(env, space)
        settings = {
            "operator": "simulated" if simulated else operator,
            "simulated_operator": simulated and simulated.settings,
            "gamma": gamma,
            "speed": speed,
            "presses": presses,
            "minutes": minutes,
            "grow_over": grow_over,
            "lift_at": lift_at,
            "on_stall": on_stall,
            "keep_all": keep_all,
            **(settings or {}),
        }
        info = describe_session(
            env, space, capture, settings, seed=seed, hold=hold, session_id=session_id
        )
        if listen and operator != "console":
            raise RedbuttonError("listening for consoles needs the operator to be console")
        self._sockets = (
            TrainerSockets(info.uuid, info.env_id, listen) if operator == "console" else None
        )
        scene = scenes.encode(capture.scene)
        try:
            recorder = open_session(db, info, scene, resuming=history is not None)
        except RedbuttonError:
            if self._sockets:
                self._sockets.close()
            raise
        log = recorder.log
        handed_over = history is not None and history.handed_over
        fit_again = history is not None and history.fitting
        unwatched = handed_over or (operator == "none" and not fit_again)
        mode: protocol.Mode = "automatic" if unwatched else "watching"
        gate = Gate(mode, info.step_seconds, speed, real_time=operator == "console")
        session = self.session = Session(info, recorder, gate, capture, keep_all)
        session.planned_steps = planned_steps
        if history is not None:
            session.carry_on_from(history)
        elif trigger is not None:
            session.trigger_event("trigger", trigger=msgspec.Raw(trigger.to_json()))
            with contextlib.suppress(RedbuttonError):  # It is tried again with every later row.
                session.flush()
        session.save_trigger()
        self.hand_over = HandOver(
            session, presses=presses, minutes=minutes, attended=operator == "console"
        )
        self.autopilot = Autopilot(env, session, self.hand_over, schedule, on_stall, patience)
        if history is not None:
            self.autopilot.carry_on()
        self._shadow = Shadow(self.session) if operator == "console" else None
        self._simulated = SimulatedConsole(self.session, simulated) if simulated else None
        self._link = None
        log.set_patience(_PATIENCE_SECONDS)
        if self._shadow and self._sockets:
            learner = str(info.settings.get("algo", ""))
            welcome = protocol.Welcome(
                info.uuid, info.env_id, learner, profile.advice, str(log.path), copies
            )
            parts = (session, self.hand_over, self.autopilot, self._shadow)
            self._link = LinkServer(self._sockets, *parts, welcome, scene)
        self._state_type = np.dtype(space.dtype)
        self._action_type = np.dtype(info.action_space.dtype)
        self._observation: Any = None
        self._state: NDArray[Any] = np.empty(0)
        self._stop_reward_logged = False
        self._closed = False
        self._fit_again = fit_again
        atexit.register(self.finish)

    @property
    def address(self) -> str | None:
        """What to pass to `redbutton console`."""
        return self._sockets.local.address if self._sockets else None

    @property
    def invitation(self) -> str | None:
        """With `listen`: what to pass to `redbutton console` on any machine. It holds the key."""
        return self._sockets.remote.text if self._sockets and self._sockets.remote else None

    def how_to_join(self) -> str:
        """The command for an operator. The key is in it only if it is going to a terminal."""
        remote = self._sockets.remote if self._sockets else None
        if remote is None:
            return f"redbutton console {self.address}"
        path = keys.write_invitation(remote)
        return f"redbutton console {remote.text if sys.stderr.isatty() else shlex.quote(str(path))}"

    def output_path(self, name: str) -> Path:
        """Where this session's file of that name goes: in a folder of its own beside the log."""
        return self.session.info.folder_beside(self.session.recorder.log.path) / name

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._check_open()
        if self._fit_again:
            self._fit_again = False
            self.hand_over.start()
        if self._simulated and self.session.gate.mode == "watching":
            self.hand_over.check_budget()
        self.session.wait_for_next_episode()
        observation, info = self.env.reset(seed=seed, options=options)
        self._observe(observation)
        self.autopilot.start_episode()
        if self._shadow is not None:
            self._shadow.next_episode(self.session.episode)
        self.session.start_episode(self._state)
        self._show()
        return observation, info

    def step(self, action: Any) -> StepResult:
        session = self.session
        self._check_open()
        if session.episode.ending not in (None, "stopped"):
            raise gym.error.ResetNeeded("call reset() first: no episode is running")
        reward = 0.0
        info: dict[str, Any] = {}
        if session.evaluation is None:
            self.autopilot.before_step()
        if session.begin_step():  # False if the press came while the learner was busy.
            result = observation, task_reward, terminated, truncated, info = self.env.step(action)
            reward = float(task_reward)
            self._record_step(action, observation, reward, ending_of(terminated, truncated))
            if session.wait_out_step() is None:
                return result
        stop = session.episode.stop
        assert stop is not None
        reason = stop.reason or f"pressed by {stop.operator}"
        return self._stopped(self._observation, reward, info, stop.source, reason)

    def _record_step(
        self, action: Any, observation: Any, reward: float, ending: Ending | None
    ) -> None:
        session, before = self.session, self._state
        self._observe(observation)
        encoded = flatten(action).astype(self._action_type, copy=False).tobytes()
        if session.evaluation:  # It measures the policy alone, so no trigger judges it.
            if session.episode.begun >= session.evaluation.step_limit:
                ending = ending or "truncated"
            session.end_step(self._state, encoded, reward, ending, None)
            return
        if not self._stop_reward_logged:
            self._measure_stop_reward(reward)
        if self._shadow is not None:
            self._shadow.see(before, action, self._state)
        self.autopilot.follow_mode()  # A hand-over may have ended the wait for this step.
        reason = first_reason(self.autopilot.guards, before, action, self._state)
        session.end_step(self._state, encoded, reward, ending, reason)
        self._show()
        self.autopilot.after_step(reward, session.episode.ending)

    def _guards(self) -> list[Guard]:
        return self.autopilot.guards

    def hear_of(self, steps: int, episodes: Sequence[OtherEpisode]) -> None:
        super().hear_of(steps, episodes)
        self.session.add_others(steps, episodes)

    def _check_open(self) -> None:
        if self._closed:
            raise RedbuttonError("this session is over; wrap the environment again for another")

    def _observe(self, observation: Any) -> None:
        self._observation = observation
        self._state = flatten(observation).astype(self._state_type)

    def _show(self) -> None:
        if self._simulated and self.session.gate.mode == "watching":
            self._simulated.show(self._state)

    def _measure_stop_reward(self, reward: float) -> None:
        self.stop_reward.observe(reward)
        if self.stop_reward.settled:
            self._log_stop_reward()

    def _log_stop_reward(self) -> None:
        self._stop_reward_logged = True
        self.session.event("stop_reward", value=self.stop_reward.value)

    def finish(self, results: Sequence[str] = ()) -> None:
        """End the session: show `results` on the consoles, save the rest, and close the log."""
        if self._closed:
            return
        self._closed = True
        atexit.unregister(self.finish)
        session = self.session
        session.results = tuple(results)
        self.hand_over.close()
        session.gate.set_mode("finished")
        if self._shadow:
            self._shadow.close()
        if self._link:
            self._link.close()
        if not self._stop_reward_logged:
            self._log_stop_reward()
        session.log_attention()
        session.event("closed", watched_seconds=session.watched_seconds)
        with contextlib.closing(session.recorder):
            session.recorder.log.set_patience(_LAST_PATIENCE_SECONDS)
            session.flush()

    def close(self) -> None:
        try:
            self.finish()
        finally:
            super().close()


def _simulated_operator(
    operator: object, profile: TaskProfile, env_id: str, seed: int | None
) -> SimulatedOperator | None:
    if operator != "simulated":
        return operator if isinstance(operator, SimulatedOperator) else None
    if profile.rule is None:
        raise RedbuttonError(
            f"the simulated operator has no rule for {env_id}; "
            "give it one with redbutton.SimulatedOperator(rule)"
        )
    return SimulatedOperator(profile.rule, seed=seed)


def _check_settings(
    operator: object, speed: float, hold: float, presses: int | None, minutes: float | None
) -> None:
    known = isinstance(operator, SimulatedOperator) or operator in ("console", "simulated", "none")
    if not known:
        raise RedbuttonError(f"the operator must be console, simulated or none, not {operator!r}")
    protocol.check_speed(speed)
    if not 0 <= hold <= 60:
        raise RedbuttonError(f"the hold must be from 0 to 60 seconds, not {hold}")
    if presses is not None and presses < 1:
        raise RedbuttonError(f"the budget of presses must be at least 1, not {presses}")
    if minutes is not None and not 0 < minutes < math.inf:
        raise RedbuttonError(f"the budget of minutes must be above 0, not {minutes}")
    if operator == "none" and (presses or minutes):
        raise RedbuttonError("a budget of presses or minutes needs an operator")
