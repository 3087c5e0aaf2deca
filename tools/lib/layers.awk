# SPDX-License-Identifier: GPL-2.0-or-later
# usage: awk -f layers.awk docs/internals/architecture.md INCLUDES
# Checks the order of the folders under agent/ against the table in the architecture page. Each line of
# INCLUDES has a file and a header that it includes, both relative to agent/.

function folder_of(path) {
        sub("/?[^/]*$", "", path)
        return path
}

function fail(message) {
        if (!reported[message]++)
                print message >"/dev/stderr"
        failed = 1
}

NR == FNR {
        in_table = $0 ~ /^\| Folder \|/ || (in_table && $0 ~ /^\|/)
        split($0, cells, "|")
        for (i = split(cells[2], names, "`") - 1; in_table && i > 0; i -= 2)
                row[names[i]] = FNR
        next
}

{
        from = folder_of($1)
        to = folder_of($2)
        if (!(from in row))
                fail("agent/" from " is missing from the table of folders in docs/internals/architecture.md")
        else if (to in row && to != from && row[to] >= row[from])
                fail("agent/" $1 " includes " $2 ", but " to " is not above " from " in docs/internals/architecture.md")
}

END {
        exit failed
}
