/** What a request presents to an API server: TLS options, a token and an impersonation. */
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { messageOf } from '../../domain/errors.ts';
import type { CredentialPlugin } from './plugin.ts';

/** How often token and certificate files are read again. A 401 makes Pawl read them at once. */
const REREAD_MS = 10_000;

/** A kubeconfig with one context: what Pawl uses of client-node's class, and two parts that client-node gets wrong. */
export interface Kubeconfig {
  getCurrentCluster(): { server: string; skipTLSVerify: boolean; proxyUrl?: string } | null;
  getCurrentUser(): { authProvider?: unknown } | null;
  applyToHTTPSOptions(options: RequestOptions): Promise<void>;
  plugin?: CredentialPlugin;
  impersonation?: Record<string, string[]>;
}

interface Stored {
  options: RequestOptions;
  token?: string;
}

export interface Login extends Stored {
  /** Makes the next login read the files and run the plugin again. */
  refused(): void;
}

export class Credentials {
  #stored?: { value: Promise<Stored>; expires: number };
  #fileToken?: string;

  constructor(private readonly config: Kubeconfig) {}

  async login(): Promise<Login> {
    if (!this.#stored || this.#stored.expires < Date.now())
      this.#stored = { value: this.#read(), expires: Date.now() + REREAD_MS };
    const stored = this.#stored;
    const { plugin, impersonation } = this.config;
    const [own, issued] = await Promise.all([stored.value, plugin?.credential()]).catch((error: unknown) => {
      // A SyntaxError quotes an auth-provider's output, which may be a token.
      const cause = error instanceof SyntaxError ? 'the auth-provider gave no JSON' : messageOf(error);
      throw new Error(`cannot get credentials: ${cause}`);
    });
    // A token that was copied from a file often ends in a newline.
    const token = (issued?.token ?? own.token)?.trim();
    return {
      token,
      options: {
        ...own.options,
        cert: issued?.clientCertificateData || own.options.cert,
        key: issued?.clientKeyData || own.options.key,
        headers: { ...impersonation, ...(token && { authorization: `Bearer ${token}` }) },
      },
      refused: () => {
        stored.expires = 0;
        if (issued) plugin?.refused(issued);
      },
    };
  }

  async #read(): Promise<Stored> {
    const headers: Record<string, string> = {};
    const options: RequestOptions = { headers };
    await this.config.applyToHTTPSOptions(options);
    // client-node would keep using a refused token for a minute after the token's file was rewritten.
    const provider = this.config.getCurrentUser()?.authProvider as
      { config?: { tokenFile?: string } } | undefined;
    const tokenFile = provider?.config?.tokenFile;
    if (!tokenFile) return { options, token: headers.Authorization?.replace(/^Bearer /, '') };
    // A file is empty for a moment while it is rewritten.
    this.#fileToken = (await readFile(tokenFile, 'utf8')).trim() || this.#fileToken;
    if (!this.#fileToken) throw new Error(`the token file ${tokenFile} is empty`);
    return { options, token: this.#fileToken };
  }
}

export function isSameLogin(one: Login, other: Login): boolean {
  const certificate = ({ options }: Login): string => JSON.stringify(options.cert ?? '');
  return one.token === other.token && certificate(one) === certificate(other);
}
