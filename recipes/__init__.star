"""galley's built-in recipes, in the order in which they run."""

load("demo.star", "DEMO")
load("gdpval.star", "GDPVAL")
load("harbor.star", "HARBOR")
load("pinchbench.star", "PINCHBENCH")
load("skillsbench.star", "SKILLSBENCH")
load("swebench_multilingual.star", "SWEBENCH_MULTILINGUAL")
load("swebench_pro.star", "SWEBENCH_PRO")
load("swebench_verified.star", "SWEBENCH_VERIFIED")
load("terminal_bench_2.star", "TERMINAL_BENCH_2")

RECIPE_CLASSES = (
    SWEBENCH_VERIFIED +
    SWEBENCH_MULTILINGUAL +
    SWEBENCH_PRO +
    TERMINAL_BENCH_2 +
    SKILLSBENCH +
    PINCHBENCH +
    GDPVAL +
    HARBOR +
    DEMO
)
