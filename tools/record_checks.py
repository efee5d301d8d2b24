"""A mypy plug-in for the calls that name a record's fields in keywords or strings.

It checks store filters and views, keeps store queries out of the entrypoints, and lets only the two state
modules change the state of a mail or a reply.
"""

from collections.abc import Callable, Iterator

from mypy.nodes import ARG_STAR, ARG_STAR2, Expression, StrExpr, TypeInfo
from mypy.plugin import FunctionContext, MethodContext, Plugin
from mypy.subtypes import find_member, is_subtype
from mypy.typeops import make_simplified_union
from mypy.types import (
    FunctionLike,
    Instance,
    NoneType,
    Type,
    TypeType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    get_proper_type,
)

Context = FunctionContext | MethodContext

_STORE = "mailward.ports.store."
_QUERIES = {
    f"{_STORE}{port}.{method}"
    for port in ("StoreReader", "Transaction")
    for method in ("first", "find", "count", "total", "ids", "delete")
}
_CONDITIONS = {_STORE + name for name in ("OneOf", "Not", "Between", "Containing")}
# For each record: the fields that hold its state, and the one module that may change them.
_STATES = {
    "InboundEmail": (
        {"status", "reason", "reason_detail", "answered"},
        "mailward.domain.inboxes.mail_states",
    ),
    "Reply": ({"state", "due_at", "outcome_unknown"}, "mailward.domain.replies.reply_states"),
}


class RecordChecks(Plugin):
    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        if fullname == _STORE + "Where.also":
            return lambda call: _check_filter(call, _record(call.type))
        if fullname in (_STORE + "StoreReader.get", _STORE + "Transaction.get"):
            return _check_key
        return _check_query if fullname in _QUERIES else None

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return {
            _STORE + "where": _check_query,
            _STORE + "ordered_by": _check_query,
            "mailward.entrypoints.views.projection.view": _check_view,
            "attr.evolve": _check_state_change,
        }.get(fullname)


def plugin(_version: str) -> type[Plugin]:
    return RecordChecks


def _check_place(call: Context) -> Type:
    if _module(call).startswith("mailward.entrypoints"):
        call.api.fail("An entrypoint makes no store query; give it a use case", call.context)
    return call.default_return_type


def _check_key(call: Context) -> Type:
    if (
        (record := _record(call.arg_types[0][0]))
        and (key := next(iter(_fields(record).values()), None))
        and not is_subtype(_plain_values(call.arg_types[1][0]), key)
    ):
        call.api.fail(f'This is no key of "{record.name}"', call.context)
    return _check_place(call)


def _check_query(call: Context) -> Type:
    _check_place(call)
    return _check_filter(call, _record(call.arg_types[0][0]) if call.arg_types[0] else None)


def _check_filter(call: Context, record: TypeInfo | None) -> Type:
    fields, kind = (_fields(record), record.name) if record else ({}, "a record of unknown kind")
    # Positional-only parameters have no names here. Of those, the ones that take strings name fields.
    for _, expression, given in _arguments(call, None, "fields"):
        is_text = is_subtype(given, call.api.named_generic_type("builtins.str", []))
        if is_text and not (isinstance(expression, StrExpr) and expression.value in fields):
            call.api.fail(f'Expected the name of a field of "{kind}", written out', expression)
    for name, expression, given in _arguments(call, "more", "conditions"):
        if name not in fields:
            call.api.fail(f'"{kind}" has no field "{name}"', expression)
        elif not is_subtype(_plain_values(given), fields[name]):
            call.api.fail(f'"{kind}.{name}" never equals a value of this type', expression)
    return call.default_return_type


def _check_view(call: FunctionContext) -> Type:
    if (view := _record(call.arg_types[0][0])) is None:
        return call.default_return_type
    wanted, found = _fields(view), {}
    for _, _, source in reversed(list(_arguments(call, "records"))):
        record = get_proper_type(source)
        found |= _fields(record.type) if isinstance(record, Instance) else {}
    for name, expression, given in _arguments(call, "given"):
        found[name or ""] = given
        if name not in wanted:
            call.api.fail(f'"{view.name}" has no field "{name}"', expression)
    for name, kind in wanted.items():
        if name not in found:
            call.api.fail(f'Nothing here gives "{view.name}.{name}"', call.context)
        elif not is_subtype(found[name], kind):
            call.api.fail(f'"{view.name}.{name}" is given a value of another type', call.context)
    return call.default_return_type


def _check_state_change(call: FunctionContext) -> Type:
    record = get_proper_type(call.default_return_type)
    if isinstance(record, Instance) and record.type.name in _STATES:
        guarded, home = _STATES[record.type.name]
        changed = guarded & {name for names in call.arg_names for name in names}
        if changed and _module(call) != home:
            call.api.fail(f'Only {home} changes "{record.type.name}.{min(changed)}"', call.context)
    return call.default_return_type


def _arguments(call: Context, *parameters: str | None) -> Iterator[tuple[str | None, Expression, Type]]:
    for at, parameter in enumerate(call.callee_arg_names):
        if parameter in parameters:
            given = zip(
                call.arg_kinds[at], call.arg_names[at], call.args[at], call.arg_types[at], strict=True
            )
            for kind, name, expression, value in given:
                if kind in (ARG_STAR, ARG_STAR2):
                    call.api.fail("Unpacked fields cannot be checked; write them out", expression)
                else:
                    yield name, expression, value


def _record(source: Type) -> TypeInfo | None:
    """Of a class, or of a Where. In generic code it is the protocol that bounds the type variable."""
    proper = get_proper_type(source)
    if isinstance(proper, FunctionLike) and proper.is_type_obj():
        return proper.type_object()
    if isinstance(proper, TypeType):
        proper = proper.item
    elif isinstance(proper, Instance) and proper.type.fullname == _STORE + "Where":
        proper = get_proper_type(proper.args[0])
    if isinstance(proper, TypeVarType):
        proper = get_proper_type(proper.upper_bound)
    return proper.type if isinstance(proper, Instance) else None


def _fields(record: TypeInfo) -> dict[str, Type]:
    if record.is_protocol:
        instance = Instance(record, [])
        return {
            name: kind for name in record.protocol_members if (kind := find_member(name, instance, instance))
        }
    names = [each["name"] for each in record.metadata.get("attrs", {}).get("attributes", ())]
    return {name: kind for name in names if (kind := record[name].type)}


def _plain_values(given: Type) -> Type:
    """What a condition compares its field with. None and ranges fit any field."""
    proper = get_proper_type(given)
    if isinstance(proper, UnionType):
        return make_simplified_union([_plain_values(each) for each in proper.items])
    if isinstance(proper, Instance) and proper.type.fullname in _CONDITIONS:
        return _plain_values(proper.args[0]) if proper.args else UninhabitedType()
    return UninhabitedType() if isinstance(proper, NoneType) else proper


def _module(call: Context) -> str:
    return str(call.api.tree.fullname)  # type: ignore[attr-defined]
