#!/usr/bin/env bash
# Installs the last commit outside the checkout in each supported way, and runs `planlock demo`, or else `planlock`
# with the given arguments. It needs the npm registry, so it is not part of `npm test`.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ $# -gt 0 ] || set -- demo

git clone --quiet "$checkout" "$scratch/clone"
tarball=$scratch/clone/$(cd "$scratch/clone" && npm pack --silent)
url=git+file://$checkout

check() {
  local name=$1 bin=$2
  shift 2
  for file in app.yml planlock.schema.json; do
    [ -f "$(dirname "$(realpath "$bin")")/../../../$file" ] || { echo "$name: $file is missing" >&2 && exit 1; }
  done
  (cd "$scratch" && "$bin" "$@")
  echo "$name: passed"
}

for source in "$tarball" "$url"; do
  project=$(mktemp -d "$scratch/project.XXXXXX")
  (cd "$project" && echo '{}' >package.json && npm install "$source")
  check "$source, in a project" "$project/node_modules/.bin/planlock" "$@"

  prefix=$(mktemp -d "$scratch/global.XXXXXX")
  npm install --global --install-links --prefix "$prefix" "$source"
  check "$source, globally" "$prefix/bin/planlock" "$@"
done
