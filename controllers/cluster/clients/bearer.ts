import { kubeconfigOf, type Kubeconfig } from 'pawl';

export interface Bearer {
  server: string;
  /** In base64. */
  authority?: string;
  token: string;
}

/** A kubeconfig that sends a bearer token and verifies the server's certificate. */
export function bearerConfig({ server, authority, token }: Bearer): Promise<Kubeconfig> {
  return kubeconfigOf('bearer', { server, 'certificate-authority-data': authority }, { token });
}
