// Kills the worker after each write, loses each reply, delivers each write late, freezes the worker and empties Temporal.
import { test } from 'node:test';
import { Deployments } from 'pawl';
import { crashTest } from 'pawl/testing';
import { Sites } from './dist/controller.js';

test('a Site ends the same, whatever fails', () =>
  crashTest(new URL('./dist/controller.js', import.meta.url), {
    copy(id, kube) {
      const key = { namespace: 'default', name: id };
      const app = async () => (await kube.get(Deployments, key))?.spec;
      return {
        resource: { type: Sites, key },
        acts: [
          { name: 'create', spec: { image: 'nginx:1' } },
          { name: 'change the image', spec: { image: 'nginx:2' } },
        ],
        never: { 'the Site is scaled to zero': async () => (await app())?.replicas === 0 },
        state: async () => (await app())?.template.spec.containers[0].image,
      };
    },
  }));
