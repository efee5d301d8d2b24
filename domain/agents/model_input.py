"""Leaving out of a run's turns what the model cannot take, and telling it so."""

from attrs import evolve

from mailward.domain.agents.model import FailureKind, ModelFailure, Role, Turn

MAX_PICTURES_IN_A_RUN = 12
NOT_TAKEN = "the model that you run on does not take them"
NO_ROOM = "this run has no room for them"


def new_pictures(turns: tuple[Turn, ...]) -> int:
    """How many the model has yet to see. Earlier turns never change, since its reasoning is bound to them."""
    return sum(len(turn.pictures) for turn in turns[_first_new(turns) :])


def with_fewer_pictures(turns: tuple[Turn, ...], keep: int, why: str) -> tuple[Turn, ...]:
    """Only the first `keep` of the new ones stay."""
    kept = list(turns[: _first_new(turns)])
    for turn in turns[len(kept) :]:
        shown = turn.pictures[:keep]
        keep -= len(shown)
        if left_out := len(turn.pictures) - len(shown):
            notice = (
                f"[{left_out} of this attachment's images cannot be shown to you, because {why}. "
                "Do not guess what they show. If that matters, escalate.]"
            )
            turn = evolve(turn, text=f"{turn.text}\n{notice}", pictures=shown)
        kept.append(turn)
    return tuple(kept)


def picture_allowance(turns: tuple[Turn, ...]) -> int:
    """How many of the new ones are within a run's number."""
    earlier = sum(len(turn.pictures) for turn in turns[: _first_new(turns)])
    return min(new_pictures(turns), max(0, MAX_PICTURES_IN_A_RUN - earlier))


def for_another_try(
    turns: tuple[Turn, ...], failure: ModelFailure, *, had_room_to_think: bool
) -> tuple[Turn, ...] | None:
    """None unless the server may have turned down only the new pictures, or the larger output cap."""
    if failure.after_output or (failure.about_setup and (failure.certain or failure.status == 401)):
        return None
    if failure.kind is FailureKind.TOO_LONG and had_room_to_think:
        return turns
    why = {FailureKind.TOO_LONG: NO_ROOM, FailureKind.REJECTED: NOT_TAKEN}.get(failure.kind)
    return with_fewer_pictures(turns, 0, why) if why and new_pictures(turns) else None


def _first_new(turns: tuple[Turn, ...]) -> int:
    return max((at + 1 for at, turn in enumerate(turns) if turn.role is Role.ASSISTANT), default=0)
