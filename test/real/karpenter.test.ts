// Needs: karpenter-kwok, karpenter-crds, karpenter-kwok-crds
// Pawl beside the real Karpenter. One consolidation workflow serves a whole cluster, so these tests take turns.
import './karpenter/switch-over.ts';
import './karpenter/drift.ts';
import './karpenter/buffers.ts';
import './karpenter/random.ts';
