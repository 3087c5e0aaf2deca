# SPDX-License-Identifier: GPL-2.0-or-later
# usage: awk -v docs=DIR -v docdir=DIR -f assemble.awk PAGE.md
# Makes the Markdown of a man page from an outline and the manual, so that each fact stands once.
# "@include FILE: FIRST .. NEXT" is what lies below the heading FIRST, up to the heading NEXT or the end.

# A link becomes its text. A link to another page is followed by that page's path below docs.
function unlink(text,    done, link, target) {
        while (match(text, /\[[^][]*\]\([^)]*\)/)) {
                done = done substr(text, 1, RSTART - 1)
                link = substr(text, RSTART + 1, RLENGTH - 2)
                text = substr(text, RSTART + RLENGTH)
                target = substr(link, index(link, "](") + 2)
                sub(/#.*/, "", target)
                if (target != "" && !sub(/^\.\.\//, "", target))
                        target = folder target
                done = done substr(link, 1, index(link, "](") - 1) (target == "" ? "" : " (*" target "*)")
        }
        return done text
}

# A terminal is too narrow for the manual's tables, so each row becomes a term and its definition.
function print_row(line,    cells, count, i, text) {
        gsub(/\\\|/, "\001", line)
        count = split(line, cells, / *\| */) - 1
        if (!in_table) {
                for (i = 2; i <= count; i++)
                        titles[i] = cells[i]
                return
        }
        if (line ~ /^\|-/)
                return

        text = cells[count]
        for (i = 3; i < count; i++)
                text = text (text == "" ? "" : ". ") titles[i] ": " cells[i]
        text = cells[2] "\n: " text "\n"
        gsub(/\001/, "|", text)
        print unlink(text)
}

function include(file, first, next_heading,    line, heading, inside, in_code) {
        while ((getline line < file) > 0) {
                if (line ~ /^```/)
                        in_code = !in_code
                heading = !in_code && line ~ /^##+ / ? substr(line, index(line, " ") + 1) : ""

                if (heading != "" && heading == next_heading && inside) {
                        next_heading = ""
                        break
                }
                if (!inside)
                        inside = heading == first
                else if (in_code)
                        print line
                else if (line ~ /^\|/)
                        print_row(line)
                else
                        print unlink(line)
                in_table = line ~ /^\|/
        }
        close(file)

        if (!inside || next_heading != "") {
                printf "%s:%d: %s has no heading \"%s\"; correct this line\n", FILENAME, FNR, file,
                        (inside ? next_heading : first) > "/dev/stderr"
                exit 1
        }
}

/^@include / {
        split(substr($0, 10), parts, /: | \.\. /)
        folder = parts[1]
        sub(/[^\/]*$/, "", folder)
        include(docs "/" parts[1], parts[2], parts[3])
        next
}

{
        gsub(/@docdir@/, docdir)
        print
}
