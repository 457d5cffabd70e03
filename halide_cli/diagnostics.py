"""What a fit reports about itself."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Loop:
    """One iterative loop. `converged` is false where it stopped at its cap."""

    converged: bool
    measure: str  # what `trace` holds, in words
    trace: list[float]  # one value per round


@dataclass
class Diagnostics:
    notes: list[str] = field(default_factory=list)  # whole sentences, for the user
    loops: dict[str, Loop] = field(default_factory=dict)
    chosen: dict[str, float] = field(default_factory=dict)  # settings that the fit chose

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)
