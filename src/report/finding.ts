// What a check of the doctor or of the self-test answers.

/** What was found about one subject. */
export interface Finding {
  /** A `problem` makes commands fail or leaves work half moved. A `warning` does neither. */
  status: "ok" | "fixed" | "warning" | "problem";
  /** What was found. */
  message: string;
  /** What to do about it. */
  hint?: string | undefined;
  /** The paths that it concerns. */
  paths?: string[] | undefined;
}

export function worstOf(findings: Finding[]): "ok" | "warning" | "problem" {
  return (["problem", "warning"] as const).find((worst) => findings.some(({ status }) => status === worst)) ?? "ok";
}
