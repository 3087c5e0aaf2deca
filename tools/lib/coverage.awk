# SPDX-License-Identifier: GPL-2.0-or-later
# Sums gcovr's CSV, whose first columns are a file, its lines and its covered lines, by folder under agent/.
# A folder includes its subfolders.

function row(name, covered, lines) {
        return sprintf("%-16s %6d of %6d lines %5.1f%%", name, covered, lines, 100 * covered / lines)
}

BEGIN { FS = "," }

NR > 1 && $2 > 0 {
        folder = split($1, parts, "/") > 2 ? parts[2] : "."
        lines[folder] += $2
        covered[folder] += $3
        all_lines += $2
        all_covered += $3
}

END {
        for (folder in lines)
                print row(folder, covered[folder], lines[folder]) | "sort"
        close("sort")
        print row("all", all_covered, all_lines)
}
