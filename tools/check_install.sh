#!/usr/bin/env bash
# Install a wheel built from HEAD, and HEAD by its git URL, each into a fresh environment, and run the demo there.
set -euo pipefail
checkout=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$checkout" source
"$checkout/.venv/bin/python" -m build --outdir dist source >build.log 2>&1 || { cat build.log; exit 1; }
rm -rf source
for package in dist/*.whl "git+file://$checkout"; do
    echo "== $package"
    "$checkout/.venv/bin/python" -m venv --clear environment
    environment/bin/pip --disable-pip-version-check install --quiet "$package"
    XDG_CACHE_HOME=$(mktemp -d -p "$work") environment/bin/midge demo
done
