// What no gateway can pass across the eras, by run and scenario.
// Only the named check may fail, and the run fails if that check passes.
export const expectedFailures = {
  "modern-legacy": {
    "input-required-result-basic-elicitation": {
      check: "sep-2322-elicitation-incomplete",
      reason:
        'It wants the question under the key "user_name", and a legacy server\'s questions have no keys.',
    },
    "input-required-result-ignore-extra-params": {
      check: "sep-2322-ignore-unexpected-params",
      reason:
        "It sends three answers before any question, and nothing says which of them a legacy server's question is for.",
    },
  },
};

// With --direct, the client scenarios judge the SDK's client instead of the gateway.
export const expectedDirectFailures = {
  "client-modern": {
    "sep-2322-client-request-state": {
      check: "host",
      reason: "The SDK's client refuses a result that has no resultType.",
    },
  },
};

// OAuth client scenarios that are not run. Each tests an extension that no revision requires.
export const FLOWS_NOT_OFFERED = {
  "auth/dpop": "The gateway sends bearer tokens only.",
  "auth/dpop-nonce": "The gateway sends bearer tokens only.",
  "auth/wif-jwt-bearer": "The gateway has no JWT bearer grant for workload identities.",
};
