"""Builds `tf2_msgs` with its one message, by ROS's own generators, where the ROS wheels run without it.

Run it as a program, with the folder to build in: the generators replace `sys.stdout`.
"""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np

PREFIX, PACKAGE = Path(sys.prefix), "tf2_msgs"
DEFINITION = "geometry_msgs/TransformStamped[] transforms\n"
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
    (package / "msg/TFMessage.msg").write_text(DEFINITION)
    convert_msg_to_idl(package, PACKAGE, Path("msg/TFMessage.msg"), package / "msg")

    def arguments(generator):
        given = {
            "package_name": PACKAGE,
            "output_dir": str(package),
            "template_dir": str(PREFIX / "share" / generator / "resource"),
            "idl_tuples": [f"{package}:msg/TFMessage.idl"],
            "target_dependencies": [],
            "include_paths": [f"{name}:{PREFIX / 'share' / name}" for name in USED],
            "type_description_tuples": [f"msg/TFMessage.idl:{package}/msg/TFMessage.json"],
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
