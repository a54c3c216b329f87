from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """An answer. It keeps the fields that a later server adds."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")
    # Or pytest would try to collect TestReport in a caller's tests.
    __test__ = False
