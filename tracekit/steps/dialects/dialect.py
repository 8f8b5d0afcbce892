"""What a dialect is: data that says which attributes mean what."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct, field


class At(Struct, frozen=True):
    """A part of an attribute: at a path, or the first group of a regular expression."""

    key: str
    path: str = ""
    """Keys with dots between them, or a JSONPath, which begins with `$` and may round numbers."""
    pattern: str = ""
    beside: str = ""
    """It is read only on spans that have this attribute too."""
    having: str = ""
    """It is read only where this regular expression is found in the whole attribute."""


class Like(Struct, frozen=True):
    """A value in which this regular expression is found."""

    pattern: str


SPAN_NAME = "<name>"  # Stands where an attribute's key does.
CUT_SHORT = Like(r"(?i)\b((model_)?length|max_(output_)?tokens)\b")  # A reply ran out of tokens.
Source = str | At
Kind = Literal["node", "tool", "handoff", "plumbing", "model", "agent", "workflow"]
# All entries must hold. A value is one text, any of several, a pattern, or True or False for being there at all.
Marks = Mapping[Source, str | tuple[str, ...] | Like | bool]


def raised(*names: str) -> list[Marks]:
    """An exception of one of these classes. Some instrumentors keep the class only in a message."""
    classes = "|".join(names)
    by_type: list[Marks] = [{key: Like(rf"\b({classes})$")} for key in ("exception.type", "error.type")]
    in_text = Like(rf"^([\w.]+\.)?({classes})($|[(:])")
    texts = ("exception.message", "otel.status_description", "langfuse.observation.status_message")
    return by_type + [{key: in_text} for key in texts]


class Role(Struct, frozen=True):
    """`handoff` and `plumbing` look like tools, and are steps only for rules that name them.

    With no kind, the span only looks like what a later dialect would make of it.
    """

    kind: Kind | None
    marked_by: Marks
    named_by: Sequence[Source] = ()
    """The span's name serves when none of these does."""
    stock: bool = False
    """A node that frameworks also make for their own ends, so it is no sign of a graph."""


class Journal(Struct, frozen=True):
    """Steps that are span events. Attempts with one parent share a journal, so a step may end in a later one."""

    attempt: Marks
    begins: Marks
    ends: Marks
    position: Source
    """A number on each end, which rises in the order in which the steps began."""


class Dialect(Struct, frozen=True):
    """Each list of sources is tried in order."""

    name: str
    roles: Sequence[Role] = ()
    encoded: Sequence[tuple[str, Marks]] = ()
    """A prefix of keys whose texts are written as JSON, in quotes, and the spans on which they are."""
    plumbing: Sequence[str] = ()
    """Names of tools or nodes that belong to the framework."""
    handoffs: Sequence[str] = ()
    """Names of tools that pass the task to another agent."""
    stock_nodes: str = ""
    """A regular expression for the nodes of the framework's ready-made agents."""
    span_events: str = ""
    """A regular expression for the names of span events to read. Each is a child span of no length."""
    journals: Sequence[Journal] = ()
    remarks: Sequence[Marks] = ()
    """Spans that comment on a run, such as findings. They are never steps."""
    refused: Sequence[Source] = ()
    """On a remark, the name of a step that was kept from running. A tool's span around it is no call."""
    refused_by: Sequence[Source] = ()

    score: Sequence[Source] = ()
    task: Sequence[Source] = ()
    error_message: Sequence[Source] = ()
    failed: Sequence[Marks] = ()
    failed_tool: Sequence[Marks] = ()
    """The same, for tools only."""
    gave_up: Sequence[Marks] = ()
    """The agent stopped at its limit of steps, so its run has failed, whatever the root says."""
    out_of_tokens: Sequence[Marks] = ()
    """A model call that was cut short, or a span that `gave_up` at a limit of tokens and not of steps."""
    limit: Sequence[Source] = ()
    """The kind of limit on which the run ended, where a span says so outright."""
    ended: Sequence[Source] = ()
    """On a root, `true` if the trace shows how the run ended, and `false` if it does not."""
    answers_at_limit: Sequence[Marks] = ()
    """Agents that raise no error when their steps run out, but call the model once more, outside any step."""
    interrupted: Sequence[Marks] = ()
    not_failed: Sequence[Marks] = ()
    """Control flow that looks like an error."""
    attempt: Sequence[Source] = ()
    """Which attempt a span is, from 1, where the earlier ones have no spans."""
    failed_attempts: Sequence[Marks] = ()
    """Span events, among `span_events`, that each report one failed attempt of their span."""
    retry_wait: Sequence[Source] = ()
    """On such an event, the least number of seconds until the next attempt."""
    replayed_in: Sequence[Source] = ()
    """The id of a workflow that reports its finished steps again when it is recovered."""
    history: Sequence[Source] = ()
    """What a call shares with its copies in forked or resumed sessions."""
    copied: Sequence[Source] = ()
    """`true` where such a call may be a copy, and `false` where it is not."""
    continued_in: Sequence[Source] = ()
    """The file in which the run goes on. The root span there has the same `history`."""
    sequential: Sequence[Marks] = ()
    """Spans that never overlap, but seem to because only their starts are cut to whole milliseconds."""

    node: Sequence[Source] = ()
    """The graph node, where every span inside the node repeats it."""
    also_node: Sequence[Source] = ()
    """The graph node that a span is, whatever its role."""
    visit: Sequence[Source] = ()
    """What all attempts and resumptions of one visit share."""
    round: Sequence[Source] = ()
    """The number of the superstep, whose nodes all run at once."""
    call_id: Sequence[Source] = ()
    response_id: Sequence[Source] = ()
    later_part: Sequence[Marks] = ()
    """Spans that go on with the call of the latest sibling with the same role and name, if there is one."""
    remote: Sequence[Marks] = ()
    """A protocol's spans for a tool call, which an adapter around them may know by a longer name."""
    link: Sequence[Source] = ()
    """On a root, the one other trace that it links to."""
    follows_link: Sequence[Source] = ()
    """Spans with this value belong to the run that they link to, however many do."""
    continues: Sequence[Source] = ()
    """The `call_id` of a failed workflow of the same name, which this one takes up in a new trace."""
    batch: Sequence[Source] = ()
    """What the calls of one message share. They overlap, whatever the clock says."""
    conversation: Sequence[Source] = ()
    actor: Sequence[Source] = ()
    args: Sequence[Source] = ()
    whole_args: Sequence[Marks] = ()
    """Calls whose arguments are known to be whole, also if there were none."""
    redacted: Sequence[str] = ()
    """What is written in place of arguments that are not recorded."""
    result: Sequence[Source] = ()
    bags: Sequence[str] = ()
    """Attributes whose JSON holds the user's own values, or prefixes, ending in a dot, that their keys get."""

    model: Sequence[Source] = ()
    last_message: Sequence[Source] = ()
    """The last message that a model was sent, as JSON with a role."""
    instructions: Sequence[str] = ()
    inputs: Sequence[str] = ()
    """The messages that a model was sent. `a.*` is a list that was flattened into `a.0.role` and so on."""
    outputs: Sequence[str] = ()
    output_text: Sequence[str] = ()
    """The text of the reply by itself, which is no message even if it looks like JSON."""
    around_model: Sequence[Marks] = ()
    """Spans with no role that hold the messages of the model call inside them. They use the sources above."""
    message_events: Sequence[tuple[str, str]] = ()
    """A span event or log record, and the role of its message: `output` for the reply, or empty if it has the
    attributes above."""
    asked: Sequence[Source] = ()
    """The name of a tool that the model asked for."""
    requests: Sequence[tuple[Source, Source]] = ()
    """The id and the arguments of each call that the model asked for."""
    lost: Sequence[Source] = ()
    """A JSON list of the tools without whose results the model went on, or `unknown`."""
    offered: Sequence[str] = ()
    """The definitions of the tools that the model was offered. `a.*` is a flattened list."""
    schema: Sequence[Source] = ()
    """On a tool call, the JSON Schema of its arguments, or `absent` if the tool was not on offer."""
    asked_unnamed: Sequence[Marks] = ()
    final: Sequence[Marks] = ()
    """Model calls whose messages need not be searched for tool calls that have no span."""
    usage: Mapping[str, Sequence[Source]] = field(default_factory=dict)
    """Sources for input_tokens, output_tokens, tokens, reasoning_tokens, the cache's tokens and the costs."""
