"""Prints `docs/parameters.md` from the declarations."""

from biped_adapt.core.parameters import Declaration, Parameters, declarations
from biped_adapt.ros.runtime.settings import SCHEMAS, Startup

_INTRODUCTION = """# Parameters

<!-- Written by `make docs` from the declarations in the source. -->

A change is checked together with the node's other parameters, and logged. A bad value is refused with its reason and
changes nothing, nor does the rest of an atomic request. Integers are accepted for reals.

| Mark | A change |
|---|---|
| none | takes effect at the node's next step |
| ~ | is ramped in over a second while the robot walks |
| * | is structural: it is refused while the robot walks, and only `models` can change without a restart |

```sh
ros2 param set /sim/reference_optimizer enabled false
ros2 param set /sim/behavior_encoder time_constant 3
ros2 param describe /sim/behavior_encoder max_offset
ros2 param dump /sim/behavior_encoder > tuned.yaml
ros2 param load /sim/behavior_encoder tuned.yaml
```

To start with other values, give `up --params-file FILE` or the launch argument `params_file:=FILE` an ordinary
ROS parameter file, such as a dump. Set what has a flag or launch argument,
such as `robot` and `enabled` (`--adapt`), there instead. `tracker` is `pi` whatever the file says, with `--adapt pi`,
without models, or with an optimizer that the verdict distrusts.

```yaml
/**/reference_optimizer:
  ros__parameters:
    max_correction: 0.3
```"""


def _row(schema: type[Parameters], entry: Declaration) -> str:
    if issubclass(schema, Startup):
        mark = "*"
    elif schema.ramped and isinstance(entry.default, float):
        mark = " ~"
    else:
        mark = ""
    default = str(entry.default).lower()
    return f"| `{entry.name}`{mark} | {default} | {entry.unit} | {entry.range} | {entry.description} |"


def parameter_reference() -> str:
    lines = [_INTRODUCTION]
    for node, schemas in SCHEMAS.items():
        lines += ["", f"## {node}", "", "| Name | Default | Unit | Range | Meaning |", "|---|---|---|---|---|"]
        for schema in schemas:
            lines += [_row(schema, entry) for entry in declarations(schema)]
    return "\n".join(lines)


if __name__ == "__main__":
    print(parameter_reference())
