// A wire, with the rate of its stream while that runs.

import { BaseEdge, EdgeLabelRenderer, type EdgeProps, getBezierPath } from "@xyflow/react";
import { memo } from "react";
import { PORT, type WireElement } from "./elements";
import { pathAlong } from "./routing";

export const WireEdge = memo((props: EdgeProps<WireElement>) => {
  // A port is drawn smaller than the area in which it can be grabbed.
  const ends = { sourceX: props.sourceX - PORT / 3, targetX: props.targetX + PORT / 3 };
  const lane = props.data?.lane ?? null;
  const [path, x, y] =
    lane === null
      ? getBezierPath({ ...props, ...ends })
      : pathAlong([ends.sourceX, props.sourceY], [ends.targetX, props.targetY], lane);
  const rate = props.data?.rate;
  return (
    <>
      <BaseEdge path={path} className={`jf-wire jf-${props.data?.wire.kind}`} data-live={!!rate} />
      {rate && (
        <EdgeLabelRenderer>
          <div className="jf-rate" style={{ left: x, top: y }}>
            {rate}
          </div>
        </EdgeLabelRenderer>
      )}
    </>
  );
});
