#!/bin/sh
# check_layers.sh SERVER_FOLDER: fails on an include that layers.txt does not allow, and on a circle
# of includes. For circles, NAME.c and NAME.h count as one file.
set -eu
cd "$1"

# Prints each include within a folder as a pair for tsort.
# shellcheck disable=SC2016 # the $ are awk's
pairs=$(find . -name '*.[ch]' | sed 's|^\./||' | xargs awk '
    function unit(path) { sub(/\.[ch]$/, "", path); return path }
    function folder(path) { sub(/\/.*/, "", path); return path }

    FILENAME == "layers.txt" {
        if ($1 !~ /^[a-z_]+:$/) next
        sub(/:/, "", $1)
        for (i = 2; i <= NF; i++) {
            if ($i ~ /^</) dependency[$i] = 1
            else if ($i != "pgbaton" && !($i in listed)) refuse($i " is not below " $1)
            allowed[$1, $i] = 1
        }
        listed[$1] = 1
        next
    }

    /^ *# *include/ && match($0, /["<][^">]+/) {
        header = substr($0, RSTART + 1, RLENGTH - 1)
        quoted = substr($0, RSTART, 1) == "\""
        wanted = folder(header)
        if (!quoted && !(wanted in listed)) {
            wanted = "<" wanted (header ~ /\// ? "/>" : ">")
            if (!(wanted in dependency)) next
        }
        if (wanted == folder(FILENAME) && header !~ /\.\./) print unit(FILENAME), unit(header)
        else if (header ~ /\.\./ || !((folder(FILENAME), wanted) in allowed))
            refuse(folder(FILENAME) "/ must not include " header "; see server/layers.txt")
    }

    function refuse(why) { print "server/" FILENAME ":" FNR ": " why >"/dev/stderr"; failed = 1 }
    END { exit failed }
' layers.txt)

echo "$pairs" | tsort >/dev/null || {
    echo "the files of server/ listed above include each other in a circle" >&2
    exit 1
}
