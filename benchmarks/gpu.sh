#!/usr/bin/env bash
# Runs the GPU tests, checks two GPUs where there are two, and times WRN-28-10. It ends in a short
# report to paste into a bug report. Each part has a time limit: 13 minutes in all, and 16 with
# two GPUs, once the data is there.
# Activate the environment first. Flags go to fit, such as --data.root data.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

gpus=$(python -c "import torch; print(torch.cuda.device_count())") || exit
report=$(mktemp) log=$(mktemp) status=0
trap 'echo; echo "----- Paste from here -----"; cat "$report"; rm -f "$report" "$log"' EXIT

# part TITLE SECONDS COMMAND...: reports the command's tables, and its last lines if it fails.
part() {
    local title=$1 limit=$2 start=$SECONDS verdict=passed
    shift 2
    timeout --kill-after 10 "$limit" "$@" 2>&1 | tee "$log"
    local code=${PIPESTATUS[0]}
    ((code)) && verdict="FAILED with status $code" status=1
    ((code == 124)) && verdict="FAILED: out of time"
    {
        printf '\n%s: %s, in %d s\n' "$title" "$verdict" $((SECONDS - start))
        grep -E '^\||^FAILED|^=+ .* in ' "$log"
        ((code)) && tail -n 8 "$log" | cut -c -200
    } >> "$report"
    return "$code"
}

{
    python - <<'PYTHON'
import platform
from importlib.metadata import version

import torch

from lit_alt.utils.version import __version__

print(f"lit_alt {__version__}, Python {platform.python_version()}, {platform.platform()}")
print(f"torch {torch.__version__} for CUDA {torch.version.cuda}, lightning {version('lightning')}")
PYTHON
    nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader
} >> "$report" 2>&1

# A limit of 0 is none, since this may download the data.
part "One step" 0 python -m lit_alt fit --config experiments/cifar100_standard.yaml \
    --trainer.accelerator cuda --trainer.fast_dev_run true "$@" || exit
part "The GPU tests" 240 python -m pytest -m gpu
if ((gpus > 1)); then
    part "Two GPUs" 180 python -m benchmarks.two_devices --trainer.accelerator cuda
else
    printf '\nTwo GPUs: skipped, as there is one.\n' >> "$report"
fi
# The uncompiled figures come first, so that a slow or failed compilation cannot lose them.
wide=(--model.backbone.depth 28 --model.backbone.width 10 --warm_up 20 --steps 100)
part "WRN-28-10" 180 python -m benchmarks.speed --rounds 2 --only default "${wide[@]}" "$@"
part "WRN-28-10, fast.yaml" 360 python -m benchmarks.speed --rounds 1 --only fast "${wide[@]}" "$@"
exit $status
