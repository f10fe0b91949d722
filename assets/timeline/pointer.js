/** The mouse on a timeline: seek, mark, drag an edge, zoom, pan and hover. */

import { clamp, drag, make } from "../shared/dom.js";
import { clock, describe, frameAt, spanAt } from "./lanes.js";

const GRIP_PIXELS = 5;

/** @param {import("./timeline.js").Timeline} timeline */
export function followPointer(timeline) {
  const { track, ruler, overview, tip, handlers } = timeline;
  const shareAt = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    return clamp((clientX - left) / width, 0, 1 - 1e-9);
  };
  const length = () => timeline.view[1] - timeline.view[0];
  const timeAt = (event) => timeline.view[0] + shareAt(event) * length();
  const frameUnder = (event) => frameAt(timeline.axis.edges, timeAt(event));
  const edgeUnder = (event) => {
    const [{ edges }, frame] = [timeline.axis, frameUnder(event)];
    return frame + Number(timeAt(event) > (edges[frame] + edges[frame + 1]) / 2);
  };
  const laneUnder = ({ clientY }) => {
    let below = clientY - track.getBoundingClientRect().top;
    return below < 0 ? undefined : timeline.lanes.find((lane) => (below -= lane.height) < 0);
  };
  const gripped = (event, edges) => {
    const away = (edge) => Math.abs(timeline.axis.edges[edge] - timeAt(event));
    const near = edges.filter((edge) => away(edge) < (GRIP_PIXELS * length()) / track.clientWidth);
    return near.sort((a, b) => away(a) - away(b))[0];
  };
  const expertEdge = (event) => {
    const lane = laneUnder(event);
    if (lane?.id !== "expert" || lane.answer || !handlers.moveEdge || event.shiftKey)
      return undefined;
    return gripped(event, [...lane.spans.start, ...lane.spans.stop]);
  };
  const markedEdge = (event) => gripped(event, timeline.selection ?? []);

  /** Marks from the edge `fixed` to the pointer, and shows the frame at the moving end. */
  const stretch = (fixed, event) => {
    const edge = edgeUnder(event);
    if (edge !== fixed) handlers.select([Math.min(fixed, edge), Math.max(fixed, edge)]);
    handlers.seek(edge > fixed ? edge - 1 : edge);
    return edge;
  };

  track.onpointerdown = ruler.onpointerdown = (press) => {
    if (!timeline.axis || press.button > 1) return;
    const [edge, marked] = [expertEdge(press), markedEdge(press)];
    const marks = handlers.select && (press.shiftKey || laneUnder(press)?.id === "expert");
    if (press.button === 1 || press.altKey) {
      const held = timeAt(press);
      drag(press, (event) => timeline.moveTo(held - shareAt(event) * length()));
    } else if (edge !== undefined) {
      let to = edge;
      drag(
        press,
        (event) => (to = stretch(edge, event)),
        () => handlers.moveEdge(edge, to),
      );
    } else if (marked !== undefined || marks) {
      const other = timeline.selection?.find((each) => marked !== undefined && each !== marked);
      const fixed = other ?? edgeUnder(press);
      handlers.seek(frameUnder(press));
      drag(press, (event) => stretch(fixed, event));
    } else {
      handlers.seek(frameUnder(press));
      drag(press, (event) => handlers.seek(frameUnder(event)));
    }
  };

  track.ondblclick = (event) => {
    const span = spanAt(laneUnder(event), frameUnder(event));
    if (span) handlers.select?.([span.start, span.stop]);
  };

  track.onwheel =
    ruler.onwheel =
    overview.onwheel =
      (event) => {
        if (!timeline.axis) return;
        event.preventDefault();
        const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
        const factor = Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.003));
        const share = (event.deltaX || event.deltaY) / track.clientWidth;
        if (sideways) timeline.moveTo(timeline.view[0] + share * length());
        else if (handlers.zoom) handlers.zoom(factor);
        else timeline.zoom(factor, timeAt(event));
      };

  overview.onpointerdown = (press) => {
    if (!timeline.axis) return;
    const { edges } = timeline.axis;
    const centre = (event) => {
      const time = edges[0] + shareAt(event) * (edges.at(-1) - edges[0]);
      timeline.moveTo(time - length() / 2);
      handlers.seek(frameAt(edges, time));
    };
    centre(press);
    drag(press, centre);
  };

  track.onpointerleave = () => (tip.hidden = true);
  track.onpointermove = (event) => {
    const lane = laneUnder(event);
    tip.hidden = !lane || event.buttons > 0;
    if (tip.hidden) return;
    const [{ edges, classes, tokens }, frame] = [timeline.axis, frameUnder(event)];
    track.style.cursor = (expertEdge(event) ?? markedEdge(event)) === undefined ? "" : "ew-resize";
    const when = make("small", {}, tokens ? `token ${frame}` : clock(edges[frame]));
    tip.replaceChildren(make("b", {}, lane.title), describe(lane, frame, classes), when);
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 12)}px`;
    tip.style.top = `${event.clientY - 34}px`;
  };
}
