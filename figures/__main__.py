"""`make figures`"""

import shutil
import sys

from figures.measure import KEPT, ROOT, run
from figures.pages import place
from figures.tables import TABLES

PLOTS = {"demo": "velocity", "hand": "loco_manipulation"}

chosen = sys.argv[1:] or [*TABLES, "plots"]
if strange := set(chosen) - {*TABLES, "plots"}:
    sys.exit(f"no table {', '.join(strange)}; there are {', '.join(TABLES)} and plots")
for name in filter(TABLES.__contains__, chosen):
    place(ROOT / "docs", name, TABLES[name]())
for name, task in PLOTS.items() if "plots" in chosen else ():
    run(f"plot-{name}", f"demo --task {task} --out {{out}}")
    shutil.copyfile(next((ROOT / KEPT / f"plot-{name}").glob("*.png")), ROOT / "docs" / f"{name}.png")
