const BASELINE = [
  "PATH HOME USER LOGNAME SHELL TERM",
  "LANG LANGUAGE TZ",
  "TMPDIR TEMP TMP",
  "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY",
  "NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE",
  // Programs on Windows fail in odd ways without these.
  "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA",
  "PROGRAMFILES PROGRAMFILES(X86) SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR",
].flatMap((names) => names.split(" "));

/** The part of the gateway's environment that every child gets. The rest may hold other servers' secrets. */
export function baselineEnv(env: NodeJS.ProcessEnv): Map<string, string> {
  const baseline = new Map<string, string>();
  for (const [name, value] of Object.entries(env)) {
    const isBaseline = BASELINE.includes(name.toUpperCase()) || name.startsWith("LC_");
    // Windows ignores case, so a server's own PATH has to replace the inherited Path.
    const spelling = process.platform === "win32" ? name.toUpperCase() : name;
    if (isBaseline && value !== undefined) baseline.set(spelling, value);
  }
  return baseline;
}
