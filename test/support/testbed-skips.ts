import type { Plugin } from "vitest/config";
import type { Reporter, TestModule } from "vitest/node";

function requiredButSkipped(module: TestModule): string[] {
  const suites = [...module.children.allSuites()].filter((suite) => suite.state() === "skipped");
  return [...suites, ...module.children.allTests("skipped")]
    .filter(({ fullName }) => !fullName.includes("(optional)"))
    .map(({ fullName }) => `${module.relativeModuleId} > ${fullName}`);
}

const reporter: Reporter = {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap(requiredButSkipped);
    if (skipped.length === 0) return;
    console.error(`CI may skip only what is named "(optional)". These were skipped:\n  ${skipped.join("\n  ")}`);
    process.exitCode = 1;
  },
};

/** A plugin and not an entry in `reporters`, which `--reporter` would replace. */
export function failOnSkippedTests(): Plugin {
  return {
    name: "fail-on-skipped-tests",
    configureVitest({ vitest }) {
      if (!vitest.config.reporters.includes(reporter)) vitest.config.reporters.push(reporter);
    },
  };
}
