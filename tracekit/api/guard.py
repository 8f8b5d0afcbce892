"""The guard, as users hold it."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Self, TypeVar, cast, overload

from tracekit.api.rules import Rules, machine_of
from tracekit.conditions.names import is_of
from tracekit.errors import TracekitError
from tracekit.live.finding import Finding
from tracekit.live.record import Record
from tracekit.live.recording import FieldMask, Json, amount, mask_of, nested, reads_messages, recorded
from tracekit.live.run import Call
from tracekit.live.session import GuardSession
from tracekit.live.tools import named_arguments, tool_name
from tracekit.rulefiles.load import RulesSource
from tracekit.rules.machine import Machine
from tracekit.values import well_formed
from tracekit.wording import suggestion

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Tool = TypeVar("_Tool")
_ROLES = {"user": "user", "assistant": "assistant", "system": "instructions", "developer": "instructions"}
_AROUND: ContextVar["Step | None"] = ContextVar("tracekit.step", default=None)


class Guard:
    """Checks one run of a live agent, and refuses a step that would break the rules.

    - `run`: the run's id. The default is a random one.
    - `record`: a file to append the run to, which `tracekit lint` can read.
    - `store`: a SQLite file to use instead of `record`. Guards with the same `store` and `run` act as one guard, even
      in different processes.
    - `enforce`: if False, nothing is refused, and everything is still reported.
    - `content`: record whole arguments, results and messages. Otherwise only values that the rules name are recorded.

    Threads and asyncio tasks may share a guard.
    """

    def __init__(
        self,
        rules: Rules | RulesSource,
        *,
        run: str | None = None,
        record: str | os.PathLike[str] | None = None,
        store: str | os.PathLike[str] | None = None,
        enforce: bool = True,
        content: bool = False,
    ) -> None:
        machine, name = machine_of(rules), os.urandom(8).hex() if run is None else well_formed(str(run))
        require_guardable(machine)
        if store is None:
            self._session = GuardSession(machine, name, None if record is None else Record(record, name), enforce)
        elif record is None:
            from tracekit.live.shared import SharedSession
            from tracekit.store import Store

            self._session = SharedSession(machine, name, Store(store), enforce)
        else:
            raise TracekitError("a store is a record too; give `store` or `record`, not both")
        everything: dict[str, FieldMask] = dict.fromkeys(("args", "data", "result"))
        self._mask = everything if content else mask_of(machine)
        self._records_messages = content or reads_messages(machine)
        self._tools: dict[str, str] = {}

    @classmethod
    def resume(
        cls,
        rules: Rules | RulesSource,
        record: str | os.PathLike[str],
        *,
        run: str,
        enforce: bool = True,
        content: bool = False,
    ) -> Self:
        """Continue a run from its record, for example after a crash.

        A step that began and never ended counts as failed until you call `settle`.
        """
        guard = cls(rules, run=run, record=record, enforce=enforce, content=content)
        guard._session.resume()
        return guard

    @property
    def run(self) -> str:
        """The run's id."""
        return self._session.name

    @property
    def findings(self) -> list[Finding]:
        """What has been found so far. A refused step never happened, so it is not among them."""
        return self._session.findings()

    @property
    def unsettled(self) -> list[str]:
        """Steps whose outcome is unknown: they never ended before `resume`, or have `once_per` and were cancelled."""
        return self._session.unsettled()

    @property
    def running(self) -> list[str]:
        """The ids of the steps that were given to `start`, and not yet to `end`."""
        return self._session.running()

    def owed(self) -> list[Finding]:
        """What `finish` would find if it were called now, such as a missing follow-up. This does not end the run."""
        return self._session.owed()

    def settle(self, name: str, *, succeeded: bool, result: object = None) -> None:
        """Record how the oldest `unsettled` step of this name ended, or end a paused step that will not continue."""
        self._session.settle(name, succeeded, self._kept(result=result))

    def allowed(self, *, actor: str | None = None) -> list[str]:
        """The states that may come next. Conditions on a step's arguments are not checked here; `check` does that."""
        return self._session.allowed(actor)

    def allowed_tools(self, tools: Iterable[_Tool], *, actor: str | None = None) -> list[_Tool]:
        """Keep only the tools that may be called now.

        A tool is a name, a function, a framework's tool object, or a tool definition for a model's API.
        """
        listed = list(tools)
        names = [self._tools.get(name, name) for name in map(tool_name, listed)]
        verdicts = self._session.may_call(names, actor, self._around())
        return [tool for tool, may in zip(listed, verdicts, strict=True) if may]

    def message(self, role: str, text: str | None) -> None:
        """Tell the guard what the `user` or the `assistant` said, or the `system` prompt.

        Pass a model's reply to the guard before you make the tool calls that the reply asks for.
        """
        if role not in _ROLES:
            raise TracekitError(f"no message has the role `{role}`; {suggestion(str(role), _ROLES)}")
        if not isinstance(text, str | None):
            raise TracekitError(f"a message is text, and this is a {type(text).__name__}; pass the text that is in it")
        self._session.message(_ROLES[role], well_formed(text or ""), self._records_messages)

    def check(
        self,
        name: str,
        args: object = None,
        *,
        actor: str | None = None,
        event: str | None = None,
        data: Mapping[str, object] | None = None,
    ) -> list[Finding]:
        """The findings that this step would have now, errors first. An error means that it would be refused.

        Nothing is run or recorded. The arguments are those of `step`.
        """
        return self._session.check(_call(name, actor, event), self._kept(args=args, data=data), self._around())

    def step(
        self,
        name: str,
        args: object = None,
        *,
        actor: str | None = None,
        event: str | None = None,
        data: Mapping[str, object] | None = None,
    ) -> "Step":
        """Guard the body of a `with` or `async with` block as one step.

        If the step is not allowed, entering the block raises `Refused`. An exception in the body fails the step.

        `name` is the state or tool, and `args` are its arguments. `actor` is who takes the step, for rules with `by`.
        `event` is for moves with `on`. `data` holds any other values that the rules name.
        """
        return Step(self, _call(name, actor, event), self._kept(args=args, data=data) if self._mask else {})

    def start(
        self,
        name: str,
        args: object = None,
        *,
        id: str,
        actor: str | None = None,
        event: str | None = None,
        data: Mapping[str, object] | None = None,
    ) -> None:
        """Begin a step under an `id` that you choose, or raise `Refused`.

        Call `end` with the same id afterwards. With a store, another process may do that.
        """
        call = _call(name, actor, event)
        call.caller_id = well_formed(str(id))
        self._session.begin(call, self._kept(args=args, data=data))

    def end(
        self,
        id: str,
        result: object = None,
        *,
        succeeded: bool = True,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> None:
        """End the oldest running step with this id."""
        data = self._kept(result=result)
        self._session.end_called(well_formed(str(id)), not succeeded, data, amount(tokens), amount(cost))

    def move(
        self,
        name: str,
        args: object = None,
        *,
        actor: str | None = None,
        event: str | None = None,
        data: Mapping[str, object] | None = None,
    ) -> None:
        """Enter a state and stay in it until the next step, or raise `Refused`. The arguments are those of `step`."""
        call = _call(name, actor, event)
        call.lasts_on = True
        self._session.begin(call, self._kept(args=args, data=data) if self._mask else {})

    @overload
    def tool(self, function: _Function, /, *, actor: str | None = None) -> _Function: ...
    @overload
    def tool(self, name: str | None = None, /, *, actor: str | None = None) -> Callable[[_Function], _Function]: ...
    def tool(self, target: Any = None, /, *, actor: str | None = None) -> Any:
        """A decorator that makes each call a step, named after the function unless a name is given."""
        if target is None or isinstance(target, str):
            return lambda function: self._guarded(function, target, actor)
        return self._guarded(target, None, actor)

    def finish(self, *, limit: str | None = None) -> list[Finding]:
        """End the run. Returns all its findings, including those about how it ended.

        If the run was stopped by a limit, name its kind in `limit`, such as "steps" or "tokens".
        """
        self._session.finish(well_formed(str(limit)) if limit else None)
        return self.findings

    def _guarded(self, function: _Function, name: str | None, actor: str | None) -> _Function:
        if not callable(function) or inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TracekitError(
                f"guard.tool takes a function that returns its result, and {name or tool_name(function)} is none; "
                "put it under the framework's own decorator, or use `with guard.step(...)` inside the tool"
            )
        state, signature = name or tool_name(function), inspect.signature(function)
        self._tools[getattr(function, "__name__", state)] = state

        def step_for(args: tuple[object, ...], kwargs: Mapping[str, object]) -> Step:
            return self.step(state, named_arguments(signature, args, kwargs), actor=actor)

        def guarded(*args: object, **kwargs: object) -> object:
            with step_for(args, kwargs) as step:
                step.result = function(*args, **kwargs)
                if inspect.iscoroutine(step.result):
                    return step._until_awaited()
            return step.result

        async def guarded_async(*args: object, **kwargs: object) -> object:
            with step_for(args, kwargs) as step:
                step.result = await function(*args, **kwargs)
            return step.result

        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        return cast(_Function, functools.wraps(function)(guarded_async if is_async else guarded))

    def _kept(self, **given: object) -> dict[str, Json]:
        if isinstance(data := given.get("data"), Mapping):
            given["data"] = nested(data)
        return {key: recorded(value, self._mask[key]) for key, value in given.items() if key in self._mask}

    def _around(self) -> int | None:
        step = _AROUND.get()
        while step and step._guard is not self:
            step = step._outer
        return step._call.id if step else None

    def __repr__(self) -> str:
        return f"<Guard {self.run}: {self._session.rules.name}>"


def require_guardable(machine: Machine) -> None:
    for each in machine.family:
        for state, condition in each.matches.items():
            if is_of("result", condition.names):
                raise TracekitError(
                    f"{each.profile(state).place}: `match` of {state} names the result, and a guard must know a "
                    "step's state before it runs; match on `name` and `args`"
                )


def _call(name: str, actor: str | None, event: str | None) -> Call:
    if not isinstance(name, str) or not name:
        raise TracekitError(f"a step's name is text, and {name!r} is none; pass the name of a state or tool")
    call = Call(well_formed(name), 0)
    if actor:
        call.actor = well_formed(str(actor))
    if event:
        call.event = well_formed(str(event))
    return call


class Step:
    """One step in progress, from `with guard.step(...) as step`. Set its attributes inside the block."""

    result: Any = None
    """What the step returned, for rules that read `result`."""
    tokens: int | None = None
    """The tokens that it used, for `limits.tokens`."""
    cost: float | None = None
    """What it cost in dollars, for `limits.cost`."""
    _deferred = False

    def __init__(self, _guard: Guard, _call: Call, _data: dict[str, Json], /) -> None:
        self._guard, self._call, self._data = _guard, _call, _data
        self._outer: Step | None = None
        self._span: object = None

    def __enter__(self) -> Self:
        if self._call.began:
            raise TracekitError(f"this step of {self._call.name} was used already; call guard.step() for each try")
        session = self._guard._session
        session.begin(self._call, self._data, self._guard._around())
        self._make_current()
        return self

    def _make_current(self) -> None:
        self._outer, spans = _AROUND.get(), self._guard._session.spans
        _AROUND.set(self)
        self._span = spans and spans.enter(self._call.id)

    def _until_awaited(self) -> Coroutine[Any, Any, Any]:
        """A plain function that returns a coroutine has not done its work yet, so its step ends with the coroutine."""

        async def rest() -> Any:
            self._deferred = False
            self._make_current()
            with contextlib.ExitStack() as stack:
                stack.push(self)
                self.result = await work
            return self.result

        work, self.result, self._deferred = self.result, None, True
        return rest()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        guard, session = self._guard, self._guard._session
        if _AROUND.get() is self:
            _AROUND.set(self._outer)
        if session.spans and self._span:
            session.spans.leave(self._span)
        if self._deferred or (kind and session.keeps_open(self._call.id, kind)):
            return
        data = guard._kept(result=self.result) if guard._mask else {}
        session.end(self._call.id, kind is not None, data, amount(self.tokens), amount(self.cost))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.__exit__(kind)
