"""Every public name. `cuebook.actors` loads this module when one of them is first used."""

from cuebook.actors.actions.context import ActionContext, ActionError, current_action
from cuebook.actors.actions.http import http_module
from cuebook.actors.actions.module import Module, Retry
from cuebook.actors.api.errors import (
    ActorCancelled,
    ActorFailed,
    DeadlineExceeded,
    KeyConflict,
    WaitTimeout,
    WouldDeadlock,
)
from cuebook.actors.api.execution import Execution
from cuebook.actors.api.handle import Handle
from cuebook.actors.api.history import HistoryEntry
from cuebook.actors.api.info import Info
from cuebook.actors.api.reply import Reply
from cuebook.actors.api.runner import DurableRunner, ExecutionAlreadyExists
from cuebook.actors.api.runner_stores import DictStore, ExecutionStore, LmdbStore
from cuebook.actors.api.stats import Stats
from cuebook.actors.api.system import ActorSystem
from cuebook.actors.arguments import BadArgument
from cuebook.actors.event import Event
from cuebook.actors.kernel.errors import (
    ActorEnded,
    BadToken,
    NotFound,
    PurgeRefused,
    SendRefused,
    SystemClosed,
)
from cuebook.actors.remote.errors import Unavailable
from cuebook.dsl import (
    ContextError,
    Definition,
    DictResolver,
    DslError,
    EventError,
    FileResolver,
    Issue,
    MachineResolver,
    ModuleResolver,
    ResolveError,
    SourceResolver,
    ValidationError,
    definition_from_dsl,
    definition_from_dsl_file,
    render,
    validate,
    validate_or_raise,
)
from cuebook.dsl.chart import ChartError, ExpressionError
from cuebook.journal.errors import (
    CuebookError,
    EncodingError,
    LimitExceeded,
    SecretError,
    StoreBusy,
    StoreDamaged,
    StoreError,
)
from cuebook.journal.limits import Limits
from cuebook.journal.outcomes import Status
from cuebook.journal.values import Channel, Sensitive
from cuebook.starlark_host import StarlarkError

__all__ = [
    "ActionContext",
    "ActionError",
    "ActorCancelled",
    "ActorEnded",
    "ActorFailed",
    "ActorSystem",
    "BadArgument",
    "BadToken",
    "Channel",
    "ChartError",
    "ContextError",
    "CuebookError",
    "DeadlineExceeded",
    "Definition",
    "DictResolver",
    "DictStore",
    "DslError",
    "DurableRunner",
    "EncodingError",
    "Event",
    "EventError",
    "Execution",
    "ExecutionAlreadyExists",
    "ExecutionStore",
    "ExpressionError",
    "FileResolver",
    "Handle",
    "HistoryEntry",
    "Info",
    "Issue",
    "KeyConflict",
    "LimitExceeded",
    "Limits",
    "LmdbStore",
    "MachineResolver",
    "Module",
    "ModuleResolver",
    "NotFound",
    "PurgeRefused",
    "Reply",
    "ResolveError",
    "Retry",
    "SecretError",
    "SendRefused",
    "Sensitive",
    "SourceResolver",
    "StarlarkError",
    "Stats",
    "Status",
    "StoreBusy",
    "StoreDamaged",
    "StoreError",
    "SystemClosed",
    "Unavailable",
    "ValidationError",
    "WaitTimeout",
    "WouldDeadlock",
    "current_action",
    "definition_from_dsl",
    "definition_from_dsl_file",
    "http_module",
    "render",
    "validate",
    "validate_or_raise",
]
