<?php
$total = 250;
echo $total +;
