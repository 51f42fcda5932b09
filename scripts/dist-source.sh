#!/usr/bin/env bash
# dist-source.sh FOLDER NAME: writes FOLDER/NAME.tar.gz, the source with every crate that it needs.
set -euo pipefail
tree=$1/$2
rm -rf "$tree"
mkdir -p "$tree/.cargo"
git ls-files -z --cached --others --exclude-standard | tar --null --files-from - -cf - | tar -xf - -C "$tree"
(cd "$tree" && "$CARGO" vendor --locked --respect-source-config vendor 2>vendor.log >vendor.toml ||
    { cat vendor.log >&2 && exit 1; })
mv "$tree/vendor.toml" "$tree/.cargo/config.toml"
rm "$tree/vendor.log"
tar -czf "$tree.tar.gz" -C "$1" "$2"
rm -rf "$tree"
echo "Wrote $tree.tar.gz"
