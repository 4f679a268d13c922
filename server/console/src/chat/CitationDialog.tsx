import { useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";

import type { Message } from "../api/types";
import { useDownload } from "../files/stored";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Loaded, Notice } from "../ui/feedback";
import { aroundClaim, passageOf, type Citation } from "./citations";

const reveal = (mark: HTMLElement | null) => mark?.scrollIntoView({ block: "center" });

export function CitationDialog({
  message,
  citation,
  onClose,
}: {
  message: Message;
  citation: Citation;
  onClose: () => void;
}) {
  const passage = useQuery({
    queryKey: ["passage", message.id, citation.marker],
    queryFn: () => passageOf(message, citation),
  });
  const download = useDownload(citation.fileId);
  const score = passage.data?.score;
  return (
    <Dialog title={citation.fileName} wide onClose={onClose}>
      <Loaded query={passage}>
        {(found) => {
          if (!found) return <Notice>This message's run kept no passage for the citation.</Notice>;
          const [before, cited, after] = aroundClaim(found.text, citation.claim);
          return (
            <blockquote className="cited verbatim" dir="auto" tabIndex={0}>
              {before}
              {cited && <mark ref={reveal}>{cited}</mark>}
              {after}
            </blockquote>
          );
        }}
      </Loaded>
      <div className="row">
        <span className="grow muted small">
          {score != null && `Retrieved with a score of ${score.toFixed(3)}`}
        </span>
        <Button icon={Download} isPending={download.isPending} onPress={() => download.mutate()}>
          Download file
        </Button>
      </div>
    </Dialog>
  );
}
