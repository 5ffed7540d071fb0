"""Gives a function the signature that a user would write for a job's tool, since the SDKs read their schemas there."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any

from pydantic import AfterValidator

from service import Json

# A plain `float` would turn 50 into 50.0, and OpenAI Agents asks for a review of any call whose arguments were changed.
TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}


def _parameter(tool: Json, name: str, schema: Json) -> Parameter:
    annotation: Any = TYPES[schema["type"]]
    if factor := tool["scales"].get(name):
        annotation = Annotated[annotation, AfterValidator(lambda value: value * factor)]
    default = schema.get("default", Parameter.empty)
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def typed(tool: Json, function: Callable[..., Any], **context: object) -> Callable[..., Any]:
    """`context` is the parameter by which the SDK passes its own object, with that object's type."""
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=kind) for name, kind in context.items()]
    parameters += [_parameter(tool, *each) for each in tool["parameters"]["properties"].items()]
    vars(function)["__signature__"] = Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    function.__name__, function.__doc__ = tool["name"], tool["description"]
    return function
