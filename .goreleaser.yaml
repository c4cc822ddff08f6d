# goreleaser release --snapshot --clean
version: 2
project_name: kubewitness
before:
  hooks:
    - mkdir -p .cache/completions
    - sh -c 'for shell in bash zsh fish; do go run . completion $shell > .cache/completions/kubewitness.$shell || exit; done'
builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/kubewitness/kubewitness/internal/version.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*.md
      - deploy/*.yaml
      - deploy/helm/**/*
      - deploy/setup/*
      - deploy/slack/*
      - deploy/systemd/*
      - deploy/grafana/dashboards/*
      - deploy/prometheus/rules.yaml
      - {src: .cache/completions/*, dst: completions, strip_parent: true}
checksum:
  name_template: checksums.txt
release:
  draft: true
