# Completion of bench-host for fish. The program itself names the candidates.
function __bench_host_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l lines ($words[1] --complete $words[2..] "$word" 2>/dev/null)
    string join \n -- $lines[2..]
    switch "$lines[1]"
        case files
            __fish_complete_path "$word"
        case folders
            __fish_complete_directories "$word"
    end
end
complete -c bench-host -f -a '(__bench_host_complete)'
