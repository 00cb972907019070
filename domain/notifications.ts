/** What people are told when a resource becomes Stuck, recovers or awaits approval. */
import { shortHash, titleOf } from './identity.ts';
import { AWAITS_APPROVAL } from './report.ts';
import type { Running } from './sweep.ts';
import { count, oneLine } from './text.ts';

/** More notices than this at once are sent as one summary. */
const STORM = 5;
/** How many resources a summary names. */
const MAX_NAMED = 20;

const WORDS = { stuck: 'is stuck', 'awaiting-approval': 'awaits approval', recovered: 'has recovered' };

export interface Notice {
  /** The same for a repeat, even from another watcher. */
  id: string;
  type: keyof typeof WORDS;
  run: Running;
  reason: string;
}

function noticeOf(type: Notice['type'], run: Running, reason = run.memo.reason): Notice {
  // A Stuck resource's reason may change with each attempt, and that is no news. Another gate is.
  const id = shortHash([run.workflowId, type, run.memo.since, type === 'awaiting-approval' && reason].join());
  return { id, type, run, reason: oneLine(reason) };
}

/** What is new about a workflow, given the last notice about it. A suspension or a pass under way says nothing yet. */
export function newsOf(run: Running, last: Notice | undefined): Notice | undefined {
  const { state, reason } = run.memo;
  if (state === 'Stuck') return last?.type === 'stuck' ? undefined : noticeOf('stuck', run);
  if (state === 'Waiting' && reason.startsWith(AWAITS_APPROVAL)) {
    const notice = noticeOf('awaiting-approval', run);
    return notice.id === last?.id ? undefined : notice;
  }
  return last?.type === 'stuck' && (state === 'Settled' || state === 'Waiting')
    ? noticeOf('recovered', run)
    : undefined;
}

export function newsOfGone(last: Notice): Notice | undefined {
  return last.type === 'stuck' ? noticeOf('recovered', last.run, 'The resource is gone') : undefined;
}

export interface Sender {
  clusterName: string;
  linkTo: (run: Running) => string;
  /** The list of stuck resources. */
  listLink: string;
}

/** A CloudEvent in structured JSON. */
export interface CloudEvent {
  specversion: '1.0';
  id: string;
  source: string;
  type: string;
  subject?: string;
  datacontenttype: 'application/json';
  data: { text: string; url: string };
}

function aboutOne({ type, run, reason }: Notice, { clusterName, linkTo }: Sender): CloudEvent['data'] {
  const { kind, namespace = '', name } = run.memo.target;
  const text = `${oneLine(titleOf(kind, run.memo.target))} ${WORDS[type]}: ${reason}`;
  const fields = { cluster: clusterName, kind, namespace, name, event: type, reason };
  return { text, url: linkTo(run), ...fields };
}

/** One event for each notice, or in a storm one for all. */
export function eventsOf(notices: Notice[], sender: Sender): CloudEvent[] {
  const common = {
    specversion: '1.0',
    source: `/pawl/${sender.clusterName}`,
    datacontenttype: 'application/json',
  } as const;
  if (notices.length <= STORM) {
    return notices.map((notice) => ({
      ...common,
      id: notice.id,
      type: `dev.pawl.resource.${notice.type}`,
      subject: notice.run.workflowId,
      data: aboutOne(notice, sender),
    }));
  }
  const counts = Object.keys(WORDS).map(
    (type) => [type, notices.filter((each) => each.type === type).length] as const,
  );
  const resources = notices.slice(0, MAX_NAMED).map((notice) => aboutOne(notice, sender));
  const tally = counts.flatMap(([type, amount]) => (amount > 0 ? `${amount} ${type.replace('-', ' ')}` : []));
  const lines = [
    `${count(notices.length, 'resource')}: ${tally.join(', ')}. Among them:`,
    ...resources.slice(0, STORM).map(({ text }) => text),
  ];
  const data = {
    text: lines.join('\n'),
    url: sender.listLink,
    cluster: sender.clusterName,
    counts: Object.fromEntries(counts),
    resources,
  };
  return [
    {
      ...common,
      id: shortHash(
        notices
          .map(({ id }) => id)
          .sort()
          .join(),
      ),
      type: 'dev.pawl.summary',
      data,
    },
  ];
}

/** For Slack's incoming webhooks. The reason is plain text, so it can neither link nor mention anyone. */
export function slackMessageOf({ source, data: { text, url } }: CloudEvent): object {
  const escaped = (raw: string): string =>
    raw.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  // Slack refuses a longer section.
  const plain = { type: 'plain_text', text: text.slice(0, 3000), emoji: false };
  const link = {
    type: 'mrkdwn',
    text: `${escaped(source)} · <${escaped(url)}|Open in Temporal UI>`,
    verbatim: true,
  };
  return {
    text: escaped(text),
    mrkdwn: false,
    blocks: [
      { type: 'section', text: plain },
      { type: 'context', elements: [link] },
    ],
  };
}
