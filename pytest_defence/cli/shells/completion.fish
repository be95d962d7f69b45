# Completion for defence. Save this as ~/.config/fish/completions/defence.fish.

function __defence_complete
    set -l program (commandline -opc)[1]
    set program (string replace -r '^~/' $HOME/ -- $program)
    command -q $program; or return
    set -l line (commandline -cp | string collect)
    set -l answer (command $program completion fish --line="$line" 2>/dev/null)
    set -l settled "$answer[2]"
    set -l rest (commandline -ct | string sub -s (math 1 + (string length -- $settled)))
    switch "$answer[1]"
        case files
            # A command with no completions of its own gets fish's, which are paths.
            string join \n -- $settled(complete -C "__defence_complete $rest")
        case directories
            __fish_complete_directories
        case programs
            __fish_complete_command
        case words
            string join \n -- $settled$answer[3..]
    end
end

complete -c defence -f -a '(__defence_complete)'
