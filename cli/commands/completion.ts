import type { Command } from "commander";

/** The scripts only pass the words on, so they stay right when commands are added. With no candidate, files are offered. */
export const COMPLETION_SCRIPTS = {
  bash: `_fleetsync() {
  local IFS=$'\\n'
  COMPREPLY=($(fleetsync __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _fleetsync fleetsync
`,
  zsh: `#compdef fleetsync
_fleetsync() {
  local -a found
  found=(\${(f)"$(fleetsync __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -a found; else _files; fi
}
compdef _fleetsync fleetsync
`,
  fish: `complete -c fleetsync -a '(fleetsync __complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null)'
`,
};

/** What may stand for the last of these words, which is the one being typed. */
export async function complete(program: Command, words: readonly string[]): Promise<string[]> {
  const [typed = "", previous] = words.toReversed();
  let command = program;
  for (const word of words.slice(0, -1)) command = command.commands.find((each) => each.name() === word) ?? command;
  const help = command.createHelp();
  const option = command.options.find(
    (each) => each.required && previous && [each.short, each.long].includes(previous),
  );
  const [argument] = command.registeredArguments;

  let candidates = help.visibleCommands(command).map((each) => each.name());
  if (option) candidates = option.argChoices ?? [];
  else if (typed.startsWith("-")) candidates = help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  else if (argument?.argChoices) candidates = argument.argChoices;
  else if (argument?.name() === "kind" && previous === command.name()) {
    const { kindOf, usableTypes } = await import("../client/kinds.ts");
    candidates = usableTypes.map(kindOf);
  }
  return candidates.filter((candidate) => candidate.startsWith(typed));
}
