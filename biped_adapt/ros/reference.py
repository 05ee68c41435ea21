"""Prints `docs/parameters.md` from the declarations."""

from biped_adapt.robot.parameters import declarations
from biped_adapt.ros.settings import SCHEMAS, Startup

_INTRODUCTION = """# Parameters

<!-- Written by `make docs` from the declarations in the source. -->

A change takes effect at the node's next step, also while the robot walks. A bad value is refused with its
reason and changes nothing. Integers are accepted for reals. Parameters marked * are read once, at start-up.

```sh
ros2 param set /sim/reference_optimizer enabled false
ros2 param set /sim/behavior_encoder time_constant 3
```

To start with other values, give `up --params-file FILE` or the launch argument `params_file:=FILE` an ordinary
ROS parameter file. Set what has a flag or launch argument, such as `robot` and `enabled` (`--adapt`), there instead.

```yaml
/**/reference_optimizer:
  ros__parameters:
    max_correction: 0.3
```"""


def parameter_reference() -> str:
    lines = [_INTRODUCTION]
    for node, schemas in SCHEMAS.items():
        lines += ["", f"## {node}", "", "| Name | Default | Unit | Range | Meaning |", "|---|---|---|---|---|"]
        for schema in schemas:
            mark = "*" if issubclass(schema, Startup) else ""
            for entry in declarations(schema):
                default = str(entry.default).lower()
                lines.append(
                    f"| `{entry.name}`{mark} | {default} | {entry.unit} | {entry.range} | {entry.description} |"
                )
    return "\n".join(lines)


if __name__ == "__main__":
    print(parameter_reference())
