"""The recommendation as YAML."""

import yaml

from cascadegate.analysis.calibration.findings import Candidate
from cascadegate.config.settings import Settings


def route_yaml(settings: Settings, name: str, best: Candidate, *, with_backends: bool) -> str | None:
    """The whole route, so that pasting it over the old one loses no check."""
    config = settings.routes[name]
    if not any(question.recommended for question in best.questions):
        return None
    route = config.model_dump(mode="json", by_alias=True, exclude_unset=True)
    route["ladder"] = [best.backend, *config.ladder[1:][-1:]]
    gate = route.setdefault("gate", {})
    for question in best.questions:
        bars = gate if question.kind == "completion" else gate.setdefault("questions", {}).setdefault(question.id, {})
        if question.recommended:
            setting = question.recommended.bar
            bars.pop("max_error", None)
            bars[setting.key] = list(setting.value) if isinstance(setting.value, tuple) else setting.value
        elif len(config.ladder) > 1:
            # The budget ships nothing until traffic has earned what the cases could not.
            for key in ("band", "min_confidence", "min_score"):
                bars.pop(key, None)
            bars["max_error"] = question.goal.max_error
        elif not bars:
            del gate["questions"][question.id]
    document = {"routes": {name: route}}
    if with_backends:
        backends = {one: settings.backends[one].model_dump(mode="json", exclude_unset=True) for one in route["ladder"]}
        document = {"backends": backends} | document
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
