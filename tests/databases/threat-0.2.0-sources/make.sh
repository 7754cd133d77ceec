#!/usr/bin/env bash
# How version 0.2.0, given as the argument, wrote ../threat-0.2.0 and its listing.
set -euo pipefail
sources=$(cd "$(dirname "$0")" && pwd)
export QUIPU_DB=$sources/../threat-0.2.0
quipu=$(realpath "$1")
mkdir /tmp/sample && cd /tmp/sample
trap 'rm -r /tmp/sample' EXIT
cp -r "$sources/../../../examples/reports" "$sources/partner.json" .
cp reports/onyx-weasel-banks.txt reports/same-bytes.txt
{ cat reports/tundra-magpie-universities.md; echo 'Page 1 of 1.'; } > reports/reprint.md
echo 'A draft on Onyx Weasel, which was withdrawn.' > draft.txt

"$quipu" ingest reports draft.txt
"$quipu" ingest --tlp amber reports/saffron-viper-hospitals.html
"$quipu" import partner.json
"$quipu" fix split 'Cinder Moth'
"$quipu" fix reject Mexico
"$quipu" forget draft.txt
# What came before is in a segment, and the rest in the log.
"$quipu" compact
"$quipu" fix merge 'Tundra Magpie' 'Onyx Weasel'
"$quipu" fix relabel 'Cobalt Strike' Tool
"$quipu" fix reject 'Marble Jackal' hasTargetedField energy
"$quipu" ontology extend "$sources/incidents.toml"
"$quipu" query < "$sources/edits.cypher"
"$quipu" query --format jsonl < "$sources/listing.cypher" > "$sources/listing.jsonl"
rm -r "$QUIPU_DB"/{ledger,*.lock}
