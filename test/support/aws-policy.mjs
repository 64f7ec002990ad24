/** IAM's `StringLike`: `*` is any run of characters, and `?` any one. */
export function isLike(pattern, text) {
  const source = pattern.replace(/[^\w]/g, (sign) => ({ "*": ".*", "?": "." })[sign] ?? `\\${sign}`);
  return new RegExp(`^${source}$`, "s").test(text);
}

/** Whether a role's trust policy admits a verified token, by IAM's documented rules for the operators in it. */
export function admits({ Statement: [{ Effect, Action, Principal, Condition }] }, claims) {
  const provider = claims.iss.replace(/^https?:\/\//, "");
  const operators = {
    StringEquals: (values, claim) => values.includes(claim),
    StringLike: (values, claim) => values.some((value) => isLike(value, claim)),
    StringNotLike: (values, claim) => !values.some((value) => isLike(value, claim)),
  };
  const context = { [`${provider}:aud`]: claims.aud, [`${provider}:sub`]: claims.sub };
  const holds = ([operator, tests]) =>
    Object.entries(tests).every(([key, values]) => operators[operator]([values].flat(), context[key] ?? ""));
  return (
    [Effect, Action].join() === "Allow,sts:AssumeRoleWithWebIdentity" &&
    Principal.Federated.endsWith(`:oidc-provider/${provider}`) &&
    Object.entries(Condition).every(holds)
  );
}
