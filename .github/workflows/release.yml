# A tag such as v0.2.0 builds a binary for each system, and attaches it to a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

defaults:
  run:
    shell: bash

env:
  GH_TOKEN: ${{ github.token }}
  GH_REPO: ${{ github.repository }}

jobs:
  draft:
    runs-on: ubuntu-latest
    steps:
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md."

  build:
    needs: draft
    strategy:
      fail-fast: false
      matrix:
        include:
          # A binary needs at least the glibc that it was built with, so this is an older image.
          - { runner: ubuntu-24.04, platform: linux-x86_64 }
          - { runner: macos-latest, platform: macos-arm64 }
          - { runner: windows-latest, platform: windows-x86_64 }
    runs-on: ${{ matrix.runner }}
    env:
      ARCHIVE: espalier-${{ matrix.platform }}.tar.gz
      EXECUTABLE: ${{ startsWith(matrix.runner, 'windows') && 'espalier.exe' || 'espalier' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update
      - run: cargo +stable build --release --locked
      - name: Grow a tree and predict with it
        run: |
          "target/release/$EXECUTABLE" grow sessions/tumours.csv --task sessions/tumours.toml --model none -o check.espalier
          "target/release/$EXECUTABLE" predict check.espalier sessions/tumours.csv -o check.csv
      - run: tar -czf "$ARCHIVE" -C target/release "$EXECUTABLE"
      - run: gh release upload "$GITHUB_REF_NAME" "$ARCHIVE"
