"""What to do about one question, in plain words."""

from cascadegate.analysis.calibration.findings import BarRow
from cascadegate.analysis.calibration.proof import Proof
from cascadegate.analysis.wording import percent


def advise(proof: Proof, rows: list[BarRow], best: int | None, needed: tuple[int, int] | None) -> str:
    """`best` is a position in `rows`. `needed` is from `Proof.cases_needed`."""
    hope = ""
    if needed:
        row = rows[needed[1]]
        hope = (
            f" At the rates seen, about {needed[0]:,} cases would defend {row.bar.key}: {row.bar},"
            f" which answers {percent(row.local_share)} locally."
        )
    if best is not None:
        row = rows[best]
        return (
            f"Use {row.bar.key}: {row.bar}. It answers {percent(row.local_share)} locally, and with 95% confidence at"
            f" most {percent(row.error_bound)} of all answers are wrong local ones.{hope}"
        )
    if proof.acceptable.any():
        return "No bar is recommended: feedback can only tighten a fixed bar, and it leaves none that the cases defend."
    if proof.lacks_a_side:
        return "No bar can be defended: the cases must hold both yeses and noes, or a side could be missed unseen."
    if needed:
        return f"Too few cases: {proof.cases:,} cannot show that a bar keeps {_target(proof)}.{hope}"
    advice = f"No bar answers a useful share and keeps {_target(proof)}."
    if proof.cases < (fewest := proof.fewest_cases()):
        return f"{advice} Even a rung that is never wrong needs {fewest:,} cases to show it; there are {proof.cases:,}."
    return f"{advice} More cases are unlikely to change that; a better rung or score, or a larger --max-error, may."


def _target(proof: Proof) -> str:
    goal = proof.goal
    target = f"errors within {percent(goal.max_error)} of all answers"
    if goal.max_local_error:
        target += f" and {percent(goal.max_local_error)} of local ones"
    return f"{target}, and misses within {percent(goal.max_miss)} of each side" if proof.sided else target
