"""The JSON Schema of a study file, by which editors complete and check it."""

from typing import Any

from pydantic.json_schema import models_json_schema

from ablation.scheduling.settings import Resources
from ablation.study.settings import Settings, StudyFile
from ablation.training.settings import Augmentation
from ablation.tuning.settings import Search

SWITCH = {"enum": [True, False, "on", "off", "yes", "no"]}


def study_schema() -> dict[str, Any]:
    _, schema = models_json_schema([(model, "validation") for model in (StudyFile, Settings, Resources, Search)])
    definitions = _as_written(schema["$defs"])
    study = definitions.pop("StudyFile")
    own = study["properties"]
    own |= definitions["Settings"]["properties"]
    own["variants"]["additionalProperties"] = {"anyOf": [{"$ref": "#/$defs/Settings"}, {"type": "null"}]}
    for key, model in (("resources", Resources), ("tune", Search)):
        own[key] = {"$ref": f"#/$defs/{model.__name__}", "description": own[key]["description"]}
    for switch in definitions[Augmentation.__name__]["properties"].values():
        switch["anyOf"].append(SWITCH)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **study, "$defs": definitions}


def _as_written(node: Any) -> Any:
    """A file gives changes, not whole settings: keys may be dotted, and a module's kind may be inherited."""
    if isinstance(node, list):
        return list(map(_as_written, node))
    if not isinstance(node, dict):
        return node
    node = {"anyOf" if key == "oneOf" else key: _as_written(value) for key, value in node.items()}
    if node.get("additionalProperties") is False:
        node["patternProperties"] = {rf"^({'|'.join(node['properties'])})\.": {}}
        if node.get("required") == ["kind"]:
            del node["required"]
    return node
