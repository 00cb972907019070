import type { Values } from '../../domain/settings.ts';
import { connectionSettings, processSettings } from '../../workers/settings.ts';

/** These have the same names as a worker's settings, so that one settings file or environment serves both. */
export const onCallSettings = {
  namespace: {
    ...processSettings.namespace,
    short: '-n',
    help: 'the namespace; by default that of the kubeconfig context',
  },
  ...connectionSettings,
  temporalUi: processSettings.temporalUi,
};

export type OnCallSettings = Values<typeof onCallSettings>;
