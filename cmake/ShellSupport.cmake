# The man page, which the program writes from its table of commands, and the completion scripts,
# each under the name that its shell looks for.
set(man_folder ${PROJECT_BINARY_DIR}/share/man/man1)
file(MAKE_DIRECTORY ${man_folder})
add_custom_command(TARGET bench-host POST_BUILD
  COMMAND bench-host help --man > ${man_folder}/bench-host.1 VERBATIM)
install(FILES ${man_folder}/bench-host.1 DESTINATION share/man/man1)

set(scripts ${PROJECT_SOURCE_DIR}/share/completion)
bh_ship(${scripts} share/bench-host)
install(FILES ${scripts}/bench-host.bash DESTINATION share/bash-completion/completions
  RENAME bench-host)
install(FILES ${scripts}/bench-host.zsh DESTINATION share/zsh/site-functions RENAME _bench-host)
install(FILES ${scripts}/bench-host.fish DESTINATION share/fish/vendor_completions.d)
