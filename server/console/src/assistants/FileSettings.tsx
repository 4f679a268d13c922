import { useRef } from "react";

import { api } from "../api/client";
import { refresh, useAll } from "../api/queries";
import type { ToolResources, VectorStore } from "../api/types";
import { FileDrop, UploadList } from "../files/FileDrop";
import { FileChips } from "../files/stored";
import { useUploads } from "../files/upload";
import { StoreFiles, storeName } from "../stores/StoreFiles";
import { Select, Switch } from "../ui/fields";
import { architectureOf, assistantName, hasTool, runsCode, searches, type Editing } from "./settings";

const NO_STORE = "none";

function ToolSwitch({
  type,
  settings,
  change,
  ...text
}: Editing & { type: "file_search" | "code_interpreter"; label: string; help?: string }) {
  const toggle = (isOn: boolean) =>
    change(({ tools }) => ({
      tools: isOn ? [...tools, { type }] : tools.filter((tool) => tool.type !== type),
    }));
  return <Switch {...text} isSelected={hasTool(settings, type)} onChange={toggle} />;
}

export function SearchSettings(editing: Editing) {
  return (
    <div className="stack group">
      {architectureOf(editing.settings) === "assistant" ? (
        <ToolSwitch
          {...editing}
          type="file_search"
          label="File search"
          help={searches(editing.settings) ? undefined : "Answers from your documents, with citations."}
        />
      ) : (
        <h2 className="field-label">Documents</h2>
      )}
      {searches(editing.settings) && <StoreChoice {...editing} />}
    </div>
  );
}

function StoreChoice({ settings, change }: Editing) {
  const stores = useAll<VectorStore>("/vector_stores");
  const storeId = settings.tool_resources.file_search?.vector_store_ids[0];
  const making = useRef<Promise<string>>(null);

  function choose(id: string) {
    const resources: ToolResources = { file_search: { vector_store_ids: id === NO_STORE ? [] : [id] } };
    change((now) => ({ tool_resources: { ...now.tool_resources, ...resources } }));
  }

  async function makeStore() {
    const { id } = await api.post<VectorStore>("/vector_stores", { name: assistantName(settings) });
    choose(id);
    void refresh("/vector_stores");
    return id;
  }

  async function destination() {
    return storeId ?? (making.current ??= makeStore().finally(() => (making.current = null)));
  }

  const options = stores.data?.map((store) => ({ id: store.id, label: storeName(store) })) ?? [];
  return (
    <>
      {options.length > 0 && (
        <Select
          label="Vector store"
          hideLabel
          options={[{ id: NO_STORE, label: "A new vector store" }, ...options]}
          value={storeId ?? NO_STORE}
          onChange={choose}
        />
      )}
      <StoreFiles storeId={storeId} destination={destination} />
    </>
  );
}

export function CodeSettings(editing: Editing) {
  const { settings, change } = editing;
  const uploads = useUploads();
  const idsOf = (resources: ToolResources) => resources.code_interpreter?.file_ids ?? [];
  const changeIds = (changed: (ids: string[]) => string[]) =>
    change(({ tool_resources: now }) => ({
      tool_resources: { ...now, code_interpreter: { file_ids: changed(idsOf(now)) } },
    }));
  const ids = idsOf(settings.tool_resources);
  return (
    <div className="stack group">
      <ToolSwitch
        {...editing}
        type="code_interpreter"
        label="Code interpreter"
        help={runsCode(settings) ? undefined : "Runs Python in a sandbox, for sums, charts and files."}
      />
      {runsCode(settings) && (
        <>
          <FileDrop
            label="Drop data for the code"
            onFiles={(files) => uploads.add(files, ({ id }) => changeIds((now) => [...now, id]))}
          />
          <UploadList {...uploads} />
          <FileChips ids={ids} onRemove={(id) => changeIds((now) => now.filter((other) => other !== id))} />
        </>
      )}
    </div>
  );
}
