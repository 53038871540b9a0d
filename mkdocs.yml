site_name: EntroPy
site_description: Run an LLM agent many times, and learn how often it works and where it goes wrong.
use_directory_urls: false # so that the site also opens from a folder
strict: true
watch: [packages, README.md, CONTRIBUTING.md]
exclude_docs: __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

hooks: [tools/site_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            extensions: [tools/site_hooks.py:Examples]
            filters: ["!^_"]
            heading_level: 2
            inherited_members: true
            line_length: 90
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - EntroPy: index.md
      - tutorial.md
      - install.md
      - real-model.md
      - upgrading.md
  - Connect your agent:
      - adapters.md
      - wire.md
      - Frameworks and endpoints:
          - adapters/langchain.md
          - adapters/langgraph.md
          - adapters/openai-agents.md
          - adapters/pydantic-ai.md
          - adapters/crewai.md
          - adapters/autogen.md
          - adapters/google-adk.md
          - adapters/llamaindex.md
          - adapters/smolagents.md
          - adapters/strands.md
          - adapters/dspy.md
          - adapters/claude-agent.md
          - adapters/anthropic.md
          - adapters/mcp.md
          - adapters/a2a.md
          - adapters/http.md
          - adapters/command.md
      - testing.md
  - Say what is right:
      - cases.md
      - datasets.md
      - meaning.md
      - stateful.md
      - workspaces.md
      - simulated-users.md
  - Run trials:
      - running.md
      - providers.md
      - run-log.md
      - secrets.md
      - dask.md
  - Read the results:
      - results.md
      - report.md
      - importing.md
      - opentelemetry.md
  - Find out why it fails:
      - failure-modes.md
      - explain.md
      - replay.md
      - check.md
      - bad-conditions.md
  - Decide on a change:
      - gate.md
      - compare.md
      - experiments.md
  - Automate:
      - cli.md
      - pytest.md
      - ci.md
  - Extend:
      - writing-adapters.md
      - interceptors.md
      - architecture.md
      - contributing.md
  - Look inside:
      - statistics.md
      - performance.md
      - patches.md
      - log-format.md
  - Reference:
      - entropy: reference/entropy.md
      - entropy.sdk: reference/sdk.md
      - entropy_core: reference/core.md
      - Tools: reference/tools.md
      - Adapter classes: reference/adapters.md
