"""The typed, range-checked values that configs are made of. Their defaults live in `configs/`."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value  # steps=1e6


Whole = Annotated[int, BeforeValidator(_whole), Field(ge=0, le=10**15)]
Count = Annotated[Whole, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class AlgoSettings(Section):
    """What every `algo:` section holds."""

    name: str
    agent: str  # module:Class
    preset: str | None = None  # the file in `preset/` that tunes it for each environment
