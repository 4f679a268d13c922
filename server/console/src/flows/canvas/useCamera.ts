import { getViewportForBounds, useReactFlow, useViewportStore } from "@xyflow/react";
import { useEffect, useEffectEvent, useState } from "react";

import { overlap, type Box } from "./geometry";

export const MIN_ZOOM = 0.1;
const READABLE_ZOOM = 0.6;
const PADDING = 28;

/** Keeps the whole flow in view until the user takes over, and again whenever `epoch` changes. */
export function useCamera(bounds: Box | undefined, selected: Box | undefined, epoch: unknown) {
  const flow = useReactFlow();
  const width = useViewportStore((state) => state.width);
  const height = useViewportStore((state) => state.height);
  const [taken, setTaken] = useState<{ epoch: unknown }>();
  const isFollowing = !taken || taken.epoch !== epoch;

  function fit(leastZoom: number) {
    if (!bounds || !width || !height) return;
    const view = getViewportForBounds(bounds, width, height, leastZoom, 1, `${PADDING}px`);
    // Of a flow that is too long to read whole, show the start.
    void flow.setViewport({ ...view, y: Math.max(view.y, PADDING - bounds.y * view.zoom) });
  }

  const aim = useEffectEvent(() => {
    if (isFollowing) fit(READABLE_ZOOM);
    const { x, y, zoom } = flow.getViewport();
    const seen = { x: -x / zoom, y: -y / zoom, width: width / zoom, height: height / zoom };
    if (selected && !overlap(selected, seen))
      void flow.setCenter(selected.x + selected.width / 2, selected.y + selected.height / 2, { zoom });
  });
  useEffect(() => aim(), [bounds, width, height, isFollowing, flow.viewportInitialized]);

  const takeOver = () => setTaken({ epoch });
  const byHand = (move: () => unknown) => () => {
    takeOver();
    move();
  };
  return {
    takeOver,
    zoomIn: byHand(flow.zoomIn),
    zoomOut: byHand(flow.zoomOut),
    showAll: byHand(() => fit(MIN_ZOOM)),
  };
}
