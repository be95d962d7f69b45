<feed>
  <item>tea</itme>
</feed>
