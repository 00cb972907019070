import type { KubeConfig } from '@kubernetes/client-node';
import { kubeconfigOf } from 'pawl';

export interface Bearer {
  server: string;
  /** In base64. */
  authority?: string;
  token: string;
}

/** How a client reaches a server with a token, and with its certificate verified. */
export function bearerConfig({ server, authority, token }: Bearer): Promise<KubeConfig> {
  return kubeconfigOf('bearer', { server, 'certificate-authority-data': authority }, { token });
}
