"""Builds a package of messages that the ROS wheels lack, by ROS's own generators.

Run it as a program, with the folder to build in and the package's name: the generators replace `sys.stdout`.
"""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

PREFIX, PACKAGE = Path(sys.prefix), sys.argv[2]
MESSAGES = {
    "tf2_msgs": {"TFMessage": ["geometry_msgs/TransformStamped[] transforms"]},
    "grid_map_msgs": {
        "GridMapInfo": ["float64 resolution", "float64 length_x", "float64 length_y", "geometry_msgs/Pose pose"],
        "GridMap": [
            *("std_msgs/Header header", "GridMapInfo info", "string[] layers", "string[] basic_layers"),
            *("std_msgs/Float32MultiArray[] data", "uint16 outer_start_index", "uint16 inner_start_index"),
        ],
    },
}[PACKAGE]
USED = ("geometry_msgs", "std_msgs", "builtin_interfaces")
SUPPORTS = FAST_DDS, INTROSPECTION = ["rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c"]


def generate(folder):
    import rosidl_generator_c
    import rosidl_generator_py
    import rosidl_generator_type_description
    import rosidl_typesupport_c
    import rosidl_typesupport_fastrtps_c
    import rosidl_typesupport_introspection_c
    from rosidl_adapter.msg import convert_msg_to_idl

    package = folder / PACKAGE
    (package / "msg").mkdir(parents=True)
    (package / "__init__.py").touch()
    for name, fields in MESSAGES.items():
        (package / f"msg/{name}.msg").write_text("\n".join(fields))
        convert_msg_to_idl(package, PACKAGE, Path(f"msg/{name}.msg"), package / "msg")

    def arguments(generator):
        given = {
            "package_name": PACKAGE,
            "output_dir": str(package),
            "template_dir": str(PREFIX / "share" / generator / "resource"),
            "idl_tuples": [f"{package}:msg/{name}.idl" for name in MESSAGES],
            "target_dependencies": [],
            "include_paths": [f"{name}:{PREFIX / 'share' / name}" for name in USED],
            "type_description_tuples": [f"msg/{name}.idl:{package}/msg/{name}.json" for name in MESSAGES],
        }
        for template in Path(given["template_dir"]).glob("*visibility_control.h.in"):
            text = template.read_text().replace("@PROJECT_NAME@", PACKAGE)
            (package / "msg" / template.stem).write_text(text.replace("@PROJECT_NAME_UPPER@", PACKAGE.upper()))
        (path := folder / "arguments.json").write_text(json.dumps(given))
        return str(path)

    rosidl_generator_type_description.generate_type_hash(arguments("rosidl_generator_type_description"))
    rosidl_generator_c.generate_c(arguments("rosidl_generator_c"))
    rosidl_typesupport_fastrtps_c.generate_typesupport_fastrtps_c(arguments(FAST_DDS))
    rosidl_typesupport_introspection_c.generate_c(arguments(INTROSPECTION))
    rosidl_typesupport_c.generate_c(arguments("rosidl_typesupport_c"), SUPPORTS)
    rosidl_generator_py.generate_py(arguments("rosidl_generator_py"), ["rosidl_typesupport_c"])
    return package


def build(folder):
    """ROS opens three libraries by name. The first has all the code, and each of the others only loads the last."""
    package = generate(folder)
    includes = [folder, PREFIX / "include", *(PREFIX / "include").iterdir(), sysconfig.get_path("include")]
    parts = "rosidl_generator_c", "rosidl_generator_py", *SUPPORTS
    libraries = [f"{name}__{part}" for name in USED for part in parts]
    libraries += ["rosidl_runtime_c", "rosidl_typesupport_c", *SUPPORTS, "fastcdr", "rcutils", "stdc++"]
    inputs = [path for path in package.rglob("*") if path.suffix in (".c", ".cpp")]
    inputs += [*(f"-I{path}" for path in (*includes, np.get_include())), *(f"-l{name}" for name in libraries)]
    link = ["gcc", "-shared", "-fPIC", f"-L{PREFIX / 'lib'}", f"-Wl,--no-as-needed,-rpath,{package}"]
    for name in (*(f"lib{PACKAGE}__{support}.so" for support in SUPPORTS), f"{PACKAGE}_s__rosidl_typesupport_c.so"):
        subprocess.run([*link, f"-Wl,-soname,{name}", *inputs, "-o", package / name], check=True)
        inputs = [package / name]


if __name__ == "__main__":
    build(Path(sys.argv[1]))
