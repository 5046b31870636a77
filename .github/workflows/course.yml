# Tests every push and pull request. From the default branch, it then publishes the site to GitHub Pages, and the
# lessons to the branch `colab`. The repository's name comes from where this runs, so a fork publishes its own.
# Once, under Settings > Pages, choose "GitHub Actions" as the source.
name: Test and publish

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make test site REPO="$GITHUB_REPOSITORY"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _site/html
      - uses: actions/upload-artifact@v7
        with:
          name: colab
          path: _site/colab

  publish:
    if: github.event_name != 'pull_request' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    needs: test
    runs-on: ubuntu-latest
    concurrency: publish
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: colab
      - name: Replace the branch that Colab opens
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git init --quiet --initial-branch colab
          git add .
          git -c user.name="github-actions[bot]" -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --quiet --message "The lessons of $GITHUB_SHA, for Colab"
          gh auth setup-git
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" colab
      - id: pages
        uses: actions/deploy-pages@v5
