/** Optional OpenTelemetry traces: one per pass, with a span for each attempt at a step. */
import { createHash, randomBytes } from 'node:crypto';
import {
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
  TraceFlags,
  type Attributes,
  type Context,
} from '@opentelemetry/api';
import { messageOf } from '../domain/errors.ts';
import { keyText } from '../domain/kubernetes.ts';
import type { Target } from '../domain/lifecycle.ts';

const tracer = trace.getTracer('pawl');

interface Ids {
  traceId: string;
  spanId: string;
}

/** The ids are a hash of the pass, so steps on different workers join one trace and history stores no id. */
function idsOf(target: Target, passStartedAt: number): Ids {
  const pass = JSON.stringify([target.clusterUid, target.kind, keyText(target), passStartedAt]);
  const hash = createHash('sha256').update(pass).digest('hex');
  return { traceId: hash.slice(0, 32), spanId: hash.slice(32, 48) };
}

function attributesOf({ kind, namespace, name }: Target): Attributes {
  return { 'pawl.kind': kind, 'k8s.namespace.name': namespace, 'pawl.name': name };
}

/** The ids for the next span. The SDK takes ids only from its generator, which reads this variable. */
let dictated: Ids | undefined;

/** Exports traces if the standard OTLP variables name a collector. Returns a function that flushes and stops. */
export async function startTracing(): Promise<() => Promise<void>> {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, OTEL_SDK_DISABLED } = process.env;
  if (!(OTEL_EXPORTER_OTLP_ENDPOINT || OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) || OTEL_SDK_DISABLED === 'true') {
    return () => Promise.resolve();
  }
  const [sdk, resources, { OTLPTraceExporter }] = await Promise.all([
    import('@opentelemetry/sdk-trace-node'),
    import('@opentelemetry/resources'),
    import('@opentelemetry/exporter-trace-otlp-http'),
  ]);
  const provider = new sdk.NodeTracerProvider({
    resource: resources
      .resourceFromAttributes({ 'service.name': 'pawl' })
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    spanProcessors: [new sdk.BatchSpanProcessor(new OTLPTraceExporter())],
    idGenerator: {
      generateTraceId: () => dictated?.traceId ?? randomBytes(16).toString('hex'),
      generateSpanId: () => dictated?.spanId ?? randomBytes(8).toString('hex'),
    },
  });
  provider.register();
  // A collector that is down is no reason to fail a shutdown.
  return () => provider.shutdown().catch(() => undefined);
}

interface PastSpan {
  ids: Ids;
  parent?: Context;
  attributes: Attributes;
  problem?: string;
  startedAt: number;
  endedAt: number;
}

/** Records a span after its children, which were given its ids in advance. */
export function recordSpan(
  name: string,
  { ids, parent = ROOT_CONTEXT, attributes, problem, startedAt, endedAt }: PastSpan,
): void {
  dictated = ids;
  const span = tracer.startSpan(name, { startTime: new Date(startedAt), attributes }, parent);
  dictated = undefined;
  if (problem) span.setStatus({ code: SpanStatusCode.ERROR, message: problem });
  span.end(new Date(endedAt));
}

/** Runs `work` in a span of a trace that began elsewhere, such as the request that created a resource. */
export function inSpan<T>(
  name: string,
  parent: Ids & { traceFlags?: number },
  attributes: Attributes,
  work: () => Promise<T>,
): Promise<T> {
  const remote = { traceFlags: TraceFlags.SAMPLED, ...parent, isRemote: true };
  const context = trace.setSpanContext(ROOT_CONTEXT, remote);
  return tracer.startActiveSpan(name, { attributes }, context, (span) =>
    work()
      .catch((error: unknown) => {
        span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
        throw error;
      })
      .finally(() => span.end()),
  );
}

export function tracePass(
  target: Target,
  { state, reason, ...times }: { startedAt: number; endedAt: number; state: string; reason: string },
): void {
  recordSpan(`${target.kind} pass`, {
    ids: idsOf(target, times.startedAt),
    attributes: { ...attributesOf(target), 'pawl.state': state, 'pawl.reason': reason },
    problem: state === 'Stuck' ? reason : undefined,
    ...times,
  });
}

export function traceStep<T>(
  { target, passStartedAt }: { target: Target; passStartedAt: number },
  { activityType, attempt }: { activityType: string; attempt: number },
  work: () => Promise<T>,
): Promise<T> {
  const attributes = { ...attributesOf(target), 'pawl.attempt': attempt };
  return inSpan(activityType, idsOf(target, passStartedAt), attributes, work);
}
